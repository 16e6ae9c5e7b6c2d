from subalign.core.stage import run_stage
from subalign.data.step import download

run_stage("download", download)
