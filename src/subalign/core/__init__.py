"""What every step needs: errors, limits, files on disk and progress output."""
