"""`python -m vocabframe`"""

from vocabframe.cli.main import main

raise SystemExit(main())
