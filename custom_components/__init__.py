"""The parts that the bundles' configs put together.

Positions are patient coordinates in LPS millimetres (x to the patient's left, y to the back,
z to the head), as in DICOM and LUNA16. Arrays are indexed ``[x, y, z]``, a whole index is a
voxel's centre, and a 4x4 affine is the only way from indices to positions.
"""

__version__ = "0.3.0"
