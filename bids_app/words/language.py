"""The check of a text's language, which the core makes."""

from compscore_core.lm.language import check_language

__all__ = ["check_language"]
