_NAMES = (
    "en en_GB de de_AT fr fr_CA es es_419 pt it nl ca ro sv da nb fi is et lv lt pl cs sk sl hr "
    "sr sr_Latn hu bg ru uk el tr he ar ar_LB ar_MA ar_DZ fa hi bn th id ms fil sw af"
)
LANGUAGES = _NAMES.split()
"""Those whose names of months are read with no locale."""
