"""Images: arrays in an .npz, or files in folders or a manifest."""

from crossward.data.images.arrays import load_images

__all__ = ["load_images"]
