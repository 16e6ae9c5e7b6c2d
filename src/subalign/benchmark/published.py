"""Accuracies in percent as the papers print them, in the order of each table's rows."""


def _table(rows: str, **columns: str) -> dict[str, dict[str, float]]:
    names = [row.replace(">", " → ") for row in rows.split()]
    return {
        column.replace("_", " "): {
            name: float(value)
            for name, value in zip(names, values.split(), strict=True)
            if value != "-"
        }
        for column, values in columns.items()
    }


_HOME = " ".join(
    f"{source}>{target}"
    for source in ("art", "clipart", "product", "real-world")
    for target in ("art", "clipart", "product", "real-world")
    if source != target
)
_CALTECH = (
    "amazon>caltech caltech>amazon dslr>amazon amazon>dslr webcam>amazon amazon>webcam "
    "webcam>caltech caltech>webcam webcam>dslr dslr>webcam caltech>dslr dslr>caltech mean"
)

PUBLISHED = {
    "imageclef": _table(  # deep paper, Table I
        "i>p p>i i>c c>i c>p p>c mean",
        no_adaptation="76.5 88.2 93 84.3 69.1 91.2 83.7",
        DAN="74.5 82.2 92.8 86.3 69.2 89.8 82.5",
        DANN="75.0 86.0 96.2 87.0 74.3 91.5 85.0",
        JAN="76.8 88.0 94.7 89.5 74.2 91.7 85.8",
        CDAN_E="77.7 90.7 97.7 91.3 74.2 94.3 87.7",
        paper="80.16 95.5 97.3 90.9 79.3 97 90.02",
    ),
    "digits": _table(  # Table IIa
        "mnist>usps usps>mnist svhn>mnist mean",
        no_adaptation="94.8 49 60.7 68.2",
        DeepCORAL="89.3 91.5 59.6 80.1",
        MMD="88.5 73.5 64.8 75.6",
        DANN="95.7 90.0 70.8 85.5",
        ADDA="92.4 93.8 76.0 87.4",
        DeepJDOT="95.6 96.0 96.7 96.1",
        CyCADA="95.6 96.5 90.9 94.3",
        UNIT="95.9 93.5 90.5 93.3",
        GenToAdapt="95.3 90.8 92.4 92.8",
        paper="96.2 97.4 95.6 96.4",
    ),
    "visda": _table(  # Table IIb
        "synthetic>real", no_adaptation="54.2", JAN="61.6", GTA="69.5", CDAN="70.2", paper="73.02"
    ),
    "office-home": _table(  # Table III
        f"{_HOME} mean",
        no_adaptation="44.6 62.7 72.0 52.1 62.7 65.1 52.9 43.0 73.9 63.7 45.8 77.3 59.7",
        DeepJDOT="39.7 50.4 62.5 39.5 54.4 53.2 36.7 39.2 63.5 52.3 45.4 70.5 50.6",
        DAN="43.6 57.0 67.9 45.8 56.5 60.4 44.0 43.6 67.7 63.1 51.5 74.3 56.3",
        DANN="45.6 59.3 70.1 47.0 58.5 60.9 46.1 43.7 68.5 63.2 51.8 76.8 57.6",
        JAN="45.9 61.2 68.9 50.4 59.7 61.0 45.8 43.4 70.3 63.9 52.4 76.8 58.3",
        CDAN="50.7 70.6 76 57.6 70 70 57.4 50.9 77.3 70.9 56.7 81.6 65.8",
        paper="49.9 68.6 74.68 59.9 68.92 71.82 58.12 49.4 77.3 68.7 54.82 78.92 65.1",
    ),
    "partial": _table(  # Table IV
        f"{_HOME} mean",
        ResNet="38.57 60.78 75.21 39.94 48.12 52.90 49.68 30.91 70.79 65.38 41.79 70.42 53.71",
        DAN="44.36 61.79 74.49 41.78 45.21 54.11 46.92 38.14 68.42 64.37 45.37 68.85 54.48",
        DANN="44.89 54.06 68.97 36.27 34.34 45.22 44.08 38.03 68.69 52.98 34.68 46.50 47.39",
        RTN="49.37 64.33 76.19 47.56 51.74 57.67 50.38 41.45 75.53 70.17 51.82 74.78 59.25",
        PADA="51.95 67 78.74 52.16 53.78 59.03 52.61 43.22 78.79 73.73 56.6 77.09 62.06",
        paper="51.1 65.93 76.42 65.01 65.76 72.77 64.18 49.31 74.60 70.43 54.9 77.3 65.64",
    ),
    "progressive": _table(  # Table V
        f"{_HOME} mean",
        no_adaptation="44.4 61.95 65.8 55.5 65.7 67.05 52.35 42.65 69.85 57.9 47.9 73.5 58.71",
        progressive="48.42 69.72 73.4 59.1 77.0 73.5 56.1 48.4 77.1 60.7 50.85 79.69 64.5",
        retraining="49.9 68.6 74.7 59.9 68.92 71.82 58.12 49.4 77.3 68.7 54.82 78.92 65.1",
    ),
    "office-caltech10-surf": _table(  # multi-subspace paper, Table 1
        _CALTECH,
        NA="26.03 23.69 28.57 25.48 20.8 23.3 16.4 20 40.5 53 21.7 24.8 27.07",
        GFK="35.6 36.9 32.5 35.2 31.1 34.4 27.2 33.7 70.6 74.9 35.2 29.8 39.8",
        SA="38.4 40.6 33.12 37.57 37.4 38.6 32.3 36.8 80.3 83.6 39.6 32.4 44.24",
        SDA="39.98 49.69 38.73 33.76 39.25 30.85 34.73 38.98 75.8 76.95 40.13 35.89 44.56",
        parallel_transport="41.4 49.4 38.2 - 38.7 40.4 37.1 - - 84.8 48.2 - 47.12",
        multi_oracle="44.52 57.09 45.92 41.4 49.37 43.05 36.51 40.67 85.98 88.81 47.13 35.4 51.24",
    ),
    "office-caltech10-decaf": _table(  # Table 2
        _CALTECH,
        NA="78.54 87.05 75.89 80.25 73.07 77.31 68.21 72.2 98.98 97.97 80.89 70.08 80.12",
        SA="79.61 87.06 73.49 81.53 75.16 78.31 68.83 75.59 100 98.98 80.25 69.99 80.73",
        GFK="80.32 87.27 75.27 80.89 75.16 76.95 67.76 75.59 100 98.98 83.44 69.1 80.90",
        multi_oracle="81.38 86.95 79.54 82.16 77.87 72.8 72.21 80.67 100 99.66 87.26 74.4 82.98",
    ),
    # MDD and MCC from thuml/Transfer-Learning-Library, FixBi from hankyul2/DomainAdaptation.
    "office31": _table("mean", MDD="89.6", MCC="89.6", FixBi="91.4"),
}
