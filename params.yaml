# Change a key here and run `dvc repro`, or try one with `dvc exp run -S subspace.dim=16`.

seed: 0
# default: the most accurate settings. paper: only what the two papers have.
recipe: default

data:
  # The folder that holds your own domains. It must be ignored by git, or outside the repository.
  root: data/input
  # A folder, list file or feature file in `root`, or a catalogue name such as office31/amazon.
  source: optdigits
  target: mnist5k
  # Further targets, adapted to in turn without training the network again.
  later_targets: []
  # The label's column in a CSV: auto, a heading or, with no header, a position such as '1'.
  label_column: auto
  # Columns of a feature CSV that are not features.
  ignore_columns: []
  # true: leave out unreadable images and list them in results/skipped.txt. false: stop.
  skip_unreadable: false
  # Adapt to this share of the target, and score on all of it.
  target_fraction: 1.0
  # Keep only these classes of a labelled target, to make a partial task. []: keep all.
  target_classes: []
  # The class shares that the target is taken to have: estimated, uniform, or auto (by recipe).
  class_shares: auto

tafe:
  # digits, a timm model name, or auto: digits up to 64 pixels, else DINOv2-small
  # (resnet50.tv_in1k with recipe: paper).
  backbone: auto
  # Train the backbone. auto: the digit network always, a pretrained one only with recipe: paper.
  finetune: auto
  # The network's input in pixels. auto: the backbone's own; 224 for DINOv2; 16 or 32 for digits.
  image_size: auto
  # Training length, source images per step, and peak learning rate. auto: see docs/settings.md.
  steps: auto
  batch_size: auto
  learning_rate: auto
  # The weights λc and λcb of eq. 4.
  entropy_weight: auto
  balance_weight: auto

subspace:
  # single: one subspace per domain. multi: a union of subspaces.
  kind: single
  # A whole number, or auto: chosen without labels (the papers' value with recipe: paper).
  dim: auto
  # For multi: the reconstruction error, from 0 to 1, below which a sample joins a subspace.
  source_tolerance: auto
  target_tolerance: auto

align:
  # none, primary_only, independent, joint, alternating (the deep paper's A1 to A5);
  # sa, sda, gfk, coral (closed forms); or auto: chosen without labels.
  method: alternating
  # linear or nearest_neighbor.
  classifier: linear
  # For nearest_neighbor: euclidean or cosine.
  neighbor_metric: euclidean
  # For multi: greedy, transport (optimal transport), or auto: greedy only with recipe: paper.
  matching: auto
  # Refine the classifier on its surest target predictions. auto: on, except with recipe: paper.
  self_training: auto
  # Fall back to the source-only model on signs of harm. auto: on, except with recipe: paper.
  guard: auto
  # Algorithm 2: its iterations, and the steps T1 = T2 that the classifier and Φ take in each.
  iterations: 10
  steps: 10
  classifier_learning_rate: 0.0001
  phi_learning_rate: 0.001
  # The weights γc and γcb of eqs. 5 and 11.
  entropy_weight: 0.1
  balance_weight: 0.1

sweep:
  # The dimensions in plots/dimension_sweep.png. []: six, up to the largest possible.
  dims: []
  # Trials at each dimension.
  trials: 5

compute:
  # auto, cpu, cuda or mps.
  device: auto
  # auto: bfloat16 where the hardware is quick at it. fp32: never.
  precision: auto
  # Processes (one per GPU) on each node for training and extraction, and the number of nodes.
  processes: 1
  nodes: 1
  # With several nodes: HOST:PORT of the first.
  rendezvous: ''
