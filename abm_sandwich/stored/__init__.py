"""Frozen decoders of earlier formats. They lean on none of the present encodings."""
