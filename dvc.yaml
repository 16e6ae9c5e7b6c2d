# A stage lists every key that it reads and all the code that it imports.
# Target labels and file names are in data/answers, on which only the last four stages depend.
stages:
  download:
    desc: Find, check and pack the domains, each in an order that comes from its content.
    cmd: python stages/download.py
    deps:
      - stages/download.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data
      - ${data.root}
    params:
      - seed
      - data.root
      - data.source
      - data.target
      - data.later_targets
      - data.label_column
      - data.ignore_columns
      - data.skip_unreadable
      - data.target_fraction
      - data.target_classes
    outs: [data/prepared, data/answers]

  train_tafe:
    desc: Train the target-aware feature extractor and the source-only network.
    cmd: python stages/train_tafe.py
    deps:
      - stages/train_tafe.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data/images.py
      - src/subalign/learning
      - src/subalign/tafe
      - data/prepared/source
      - data/prepared/target
    params: [seed, recipe, data.class_shares, tafe, compute]
    outs: [models/tafe]

  extract_features:
    desc: Run every domain through the networks.
    cmd: python stages/extract_features.py
    deps:
      - stages/extract_features.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data/images.py
      - src/subalign/learning
      - src/subalign/tafe
      - data/prepared
      - models/tafe
    params: [compute]
    outs: [data/features]

  fit_subspaces:
    desc: Fit the candidate subspaces of the source and the target.
    cmd: python stages/fit_subspaces.py
    deps:
      - stages/fit_subspaces.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/subspaces
      - data/features/source
      - data/features/target
    params: [seed, recipe, subspace]
    outs: [models/subspaces]

  align:
    desc: Align, self-train, choose without labels, and write the model.
    cmd: python stages/align.py
    deps:
      - stages/align.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data/images.py
      - src/subalign/data/listing.py
      - src/subalign/learning
      - src/subalign/tafe/spec.py
      - src/subalign/subspaces
      - src/subalign/alignment
      - src/subalign/model.py
      - data/features
      - models/tafe
      - models/subspaces
    params: [seed, recipe, data, tafe, subspace, align, compute.precision]
    outs: [models/adapted]

  evaluate:
    desc: Score the saved model on the stored features.
    cmd: python stages/evaluate.py
    deps:
      - stages/evaluate.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data
      - src/subalign/tafe/spec.py
      - src/subalign/alignment/predictor.py
      - src/subalign/model.py
      - src/subalign/evaluation
      - data/features
      - data/answers
      - models/adapted
    params:
      - params.yaml: # the whole file, so that a mistyped key cannot pass as "up to date"
    outs: [predictions.csv, results]
    metrics:
      - metrics/metrics.json: {cache: false}
      - metrics/sizes.json: {cache: false}
    plots:
      - plots/phi_convergence.png: {cache: false}
      - plots/phi_convergence.csv: {cache: false, x: iteration, y: distance_from_start}
      - plots/subspace_matches.png: {cache: false}
      - plots/subspace_matches.csv: {cache: false, x: source, y: distance, template: scatter}

  tsne:
    desc: Plot both domains before and after adaptation.
    cmd: python stages/tsne.py
    deps:
      - stages/tsne.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data
      - src/subalign/tafe/spec.py
      - src/subalign/subspaces/basis.py
      - src/subalign/alignment/predictor.py
      - src/subalign/model.py
      - src/subalign/evaluation
      - data/features
      - data/answers
      - models/adapted
    params: [seed]
    plots:
      - plots/tsne.png: {cache: false}
      - plots/tsne.csv: {cache: false, x: x, y: y, template: scatter}

  dimension_sweep:
    desc: Plot accuracy against subspace dimension.
    cmd: python stages/dimension_sweep.py
    deps:
      - stages/dimension_sweep.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data
      - src/subalign/learning
      - src/subalign/tafe/spec.py
      - src/subalign/subspaces
      - src/subalign/alignment
      - src/subalign/model.py
      - src/subalign/evaluation
      - data/features
      - data/answers
      - models/adapted
    params: [seed, sweep]
    plots:
      - plots/dimension_sweep.png: {cache: false}
      - plots/dimension_sweep.csv: {cache: false, x: dim, y: mean}

  report:
    desc: Write one page that says what was done and whether it helped.
    cmd: python stages/report.py
    deps:
      - stages/report.py
      - src/subalign/settings.py
      - src/subalign/core
      - src/subalign/data
      - src/subalign/tafe/spec.py
      - src/subalign/alignment/predictor.py
      - src/subalign/model.py
      - src/subalign/evaluation
      - data/prepared
      - data/answers
      - models/adapted
      - results
      - metrics/metrics.json
      - plots/phi_convergence.png
      - plots/subspace_matches.png
      - plots/tsne.png
      - plots/dimension_sweep.png
    outs: [report.html]
