from subalign.core.stage import run_stage
from subalign.evaluation.report import write_report

run_stage("report", write_report)
