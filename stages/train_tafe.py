from subalign.core.stage import run_stage
from subalign.tafe.step import train_tafe

run_stage("train_tafe", train_tafe)
