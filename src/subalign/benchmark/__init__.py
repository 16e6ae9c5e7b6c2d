"""`subalign benchmark`: the tables and figures of the papers, and the robustness suite."""
