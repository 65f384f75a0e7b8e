"""The models of the classic reading comprehension papers."""
