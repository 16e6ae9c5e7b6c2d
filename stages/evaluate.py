from subalign.core.stage import run_stage
from subalign.evaluation.step import evaluate

run_stage("evaluate", evaluate)
