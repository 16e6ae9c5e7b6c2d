from subalign.core.stage import run_stage
from subalign.evaluation.sweep import sweep_dimensions

run_stage("dimension_sweep", sweep_dimensions)
