from subalign.core.stage import run_stage
from subalign.evaluation.tsne import plot_tsne

run_stage("tsne", plot_tsne)
