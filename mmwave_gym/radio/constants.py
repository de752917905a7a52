"""Constants that the radio models share."""

SPEED_OF_LIGHT_M_S = 299_792_458.0

# The bottom of the L1-RSRP reporting range: what a beam reads when it is not heard.
FLOOR_DBM = -140.0
