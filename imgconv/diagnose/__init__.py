"""Why two tensors differ. A cause is named only when undoing it explains the difference."""
