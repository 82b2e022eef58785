import json
import re

import pytest
from support import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("number", ["1", "2", "3", "4", "5"])
def test_it_is_stored_with_clean_outputs(number):
    (path,) = (path for path in NOTEBOOKS if path.name.startswith(number))
    cells = json.loads(path.read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell["outputs"]]
    assert all(cell["outputs"] for cell in code)
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    pictures = [output.get("data", {}).pop("image/png", None) for output in outputs]
    assert any(pictures)
    assert not re.findall(r"(?<![\w.<])/\w+/\w+", json.dumps(outputs))  # an absolute path


@pytest.fixture(scope="module")
def kernel():
    """One for all, since the imports take longer than most notebooks."""
    from jupyter_client.manager import AsyncKernelManager
    from jupyter_core.utils import run_sync

    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(cwd=str(NOTEBOOKS[0].parent))
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.notebook
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs(path, kernel):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    client = NotebookClient(notebook, km=kernel, timeout=600)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
