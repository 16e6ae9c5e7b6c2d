from subalign.core.stage import run_stage
from subalign.tafe.step import extract_features

run_stage("extract_features", extract_features)
