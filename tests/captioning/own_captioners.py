"""Two captioners as a researcher would write them, for `SURGSCRIBE_PLUGINS`."""

import numpy as np

from surgscribe.captioning import Caption, Captioner, pictures_of, register_captioner


class Count(Captioner):
    def caption(self, queries, frames):
        return [Caption(query.id, f"{len(query.instruments)} instruments") for query in queries]


class NearestPicture(Captioner):
    reads_pixels = True

    def thumbnails(self, graphs):
        return np.float32([np.ravel(picture.resize((16, 9))) for picture in pictures_of(graphs)])

    def fit(self, epochs, checkpoint):
        self.known = self.thumbnails(self.corpus.graphs)

    def caption(self, queries, frames):
        nearest = (abs(self.known - one).sum(axis=1).argmin() for one in self.thumbnails(queries))
        texts = (self.corpus.examples[at].reference.text for at in nearest)
        return [Caption(query.id, text) for query, text in zip(queries, texts, strict=True)]

    def weights(self):
        return {"known": self.known.T}

    def load_weights(self, weights):
        self.known = weights["known"].T


register_captioner("count", Count)
register_captioner("nearest-picture", NearestPicture)
