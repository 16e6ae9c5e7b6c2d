from subalign.core.stage import run_stage
from subalign.subspaces.step import fit_subspaces

run_stage("fit_subspaces", fit_subspaces)
