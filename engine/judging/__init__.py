"""Checks a label by rendering it and comparing pictures (NaviDC-OCR 3.3)."""
