"""Which regions of a photo matter to a classifier, and which of them act together with the most relevant one.

PredDiff removes a region, fills it in from its surroundings, and measures what the predicted class loses. This is the
photo figure of Blücher, Vielhaben and Strodthoff (2022), with inpainting as the conditional imputer.

    python examples/photo_preddiff.py [PICTURE.png]

It needs the extra "image", and downloads ResNet-50 once.
"""

import sys

import matplotlib.pyplot as plt
from skimage import data

import interplay as ip

IMAGENET_SIZE = 1_281_167  # PredDiff's Laplace correction needs the size of the training set.

photo = data.chelsea()
game = ip.image("microsoft/resnet-50", photo, segments=50, imputer="inpainting")

relevances = ip.explain(game, ip.PredDiff(training_size=IMAGENET_SIZE))
reference = relevances.totals.idxmax()
interactions = ip.explain(game, ip.PredDiff(reference=reference, training_size=IMAGENET_SIZE))
print(interactions)

figure, axes = plt.subplots(1, 3, figsize=(16, 5.4), layout="constrained")
axes[0].imshow(photo)
axes[0].set_title("The photo. The model sees its central square.", fontsize=10)
axes[0].set_axis_off()
relevances.plot("heatmap", ax=axes[1], most=10)
interactions.plot("reference", ax=axes[2], most=10)

path = sys.argv[1] if len(sys.argv) > 1 else "photo_preddiff.png"
figure.savefig(path, dpi=90, bbox_inches="tight")
print(f"Saved {path}")
