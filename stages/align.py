from subalign.alignment.step import align
from subalign.core.stage import run_stage

run_stage("align", align)
