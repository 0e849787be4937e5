# Compiles the study's plan. `_study` then looks up each job's files and resources in it, and
# `_layout` has the pattern of each output's path.

from sascsv.study.config import layout as _layout
from sascsv.workflow.rules import StudyRules as _StudyRules

_study = _StudyRules(workflow, config)
