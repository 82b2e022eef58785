from vocabframe.corpus.find.ignored import *  # noqa: F403
