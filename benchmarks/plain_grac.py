"""GRAC written the plain way: padded float32 batches, GATv2Conv and PyTorch's Transformer layers.

It starts from a `Grac`'s weights and borrows its bookkeeping (sampling, ranking, word matching), so
without dropout the two must give the same losses. The tests check that.
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import Batch, Data
from torch_geometric.nn import AttentionalAggregation, GATv2Conv

from surgscribe.captioning.grac.retrieval import info_nce
from surgscribe.captioning.neural.words import END, START

QUERY_SLOTS, WORD_SLOTS = 19, 20


class PlainGrac(nn.Module):
    def __init__(self, grac):
        super().__init__()
        self.grac, self.settings = grac, grac.settings
        # The small modules have nothing to optimise, and are used as they are.
        self.parts = ours = copy.deepcopy(grac.network)
        self.convolutions = nn.ModuleList(map(convolution, ours.graph_encoder.layers))
        self.residuals = nn.ModuleList(layer.residual for layer in ours.graph_encoder.layers)
        self.pool = AttentionalAggregation(ours.graph_encoder.gate)
        self.query_transformer = encoder(ours.query_encoder.transformer, self.settings)
        self.caption_transformer = encoder(ours.caption_encoder.transformer, self.settings)
        self.decoder = decoder(ours.decoder, self.settings)
        del ours.graph_encoder, ours.query_encoder.transformer
        del ours.caption_encoder.transformer, ours.decoder.stack
        self.data = {graph: as_data(graph) for graph in grac.corpus.graphs}

    def encode(self, graphs):
        batch = Batch.from_data_list([self.data[graph] for graph in graphs])
        nodes = batch.x
        for layer, residual in zip(self.convolutions, self.residuals, strict=True):
            updated = layer(nodes, batch.edge_index, batch.edge_attr)
            nodes = functional.elu(updated + residual(nodes))
        return nodes.split(batch.ptr.diff().tolist()), self.pool(nodes, batch.batch)

    @torch.no_grad()
    def refresh(self):
        self.eval()
        self.grac.bank.refresh(self.parts.retrieval_head(self.encode(self.grac.corpus.graphs)[1]))
        self.train()

    def query_memory(self, queries, nodes, pooled):
        parts = self.parts.query_encoder
        edges = torch.zeros(len(queries), 12, parts.edge.in_features)
        node_slots = torch.zeros(len(queries), 6, parts.node.in_features)
        empty = torch.ones(len(queries), 1 + QUERY_SLOTS, dtype=torch.bool)
        node_slots[:, : max(map(len, nodes))] = pad_sequence(list(nodes), batch_first=True)
        for row, graph in enumerate(queries):
            empty[row, : 2 + len(graph.nodes)] = False
            for node in np.flatnonzero(graph.edges.any(axis=1)):
                edges[row, 2 * node - 2 : 2 * node] = torch.from_numpy(graph.edges[node])
                empty[row, 6 + 2 * node : 8 + 2 * node] = False
        tokens = [parts.graph(pooled)[:, None], parts.node(node_slots), parts.edge(edges)]
        tokens = torch.cat([part + kind for part, kind in zip(tokens, parts.kinds, strict=True)], 1)
        tokens = torch.cat([parts.cls.expand(len(queries), 1, -1), tokens + parts.places], 1)
        return self.query_transformer(tokens, src_key_padding_mask=empty), empty

    def compare(self, queries, nodes, hits, matchings):
        graphs = [self.grac.corpus.graphs[hit.example] for hit in hits]
        their_nodes, _ = self.encode(graphs)
        rows = [
            (
                nodes[hit.query][pair.query_node],
                their_nodes[at][pair.retrieved_node],
                torch.from_numpy(queries[hit.query].edges[pair.query_node]),
                torch.from_numpy(graphs[at].edges[pair.retrieved_node]),
                torch.tensor(hit.similarity),
            )
            for at, (hit, matching) in enumerate(zip(hits, matchings, strict=True))
            for pair in matching.matches
        ]
        q, r, edge_q, edge_r, similarity = map(torch.stack, zip(*rows, strict=True))
        return self.parts.comparison((q, r), (edge_q, edge_r), similarity)

    def caption_memory(self, hits, matchings, compared, kept):
        references = [self.grac.corpus.examples[hit.example].reference for hit in hits]
        words = padded([self.grac.words.encode(caption.words) for caption in references], -1)
        parts, conditioning = self.parts.caption_encoder, self.parts.conditioning
        tokens = self.caption_transformer(
            embed(parts.embedding, words), src_key_padding_mask=words < 0
        )
        shares = np.zeros((len(hits), WORD_SLOTS, len(compared)), dtype=np.float32)
        first = 0
        for row, matching in enumerate(matchings):
            for place, found in enumerate(matching.matches_of_words):
                shares[row, place, [first + at for at in found]] = 1 / max(len(found), 1)
            first += len(matching.matches)
        states = conditioning.states(padded([matching.states for matching in matchings], 0))
        features = torch.cat([torch.from_numpy(shares) @ compared, states], 2)
        tokens = parts.norm(parts.project(tokens) + conditioning.project(features))
        dropped = torch.tensor([at not in kept for at in range(len(hits))])
        return tokens, (words < 0) | dropped[:, None]

    def losses(self, batch, random):
        grac, settings, size = self.grac, self.settings, len(batch)
        contrasted = grac.sampler.sample(8, 16, 32, random)
        queries = [example.graph for example in batch]
        nodes, pooled = self.encode(queries)
        hits = grac.retrieve(queries, self.parts.retrieval_head(pooled))
        matchings = grac.match(queries, hits)
        compared = self.compare(queries, nodes, hits, matchings)
        kept = set(grac.kept_captions(hits, size, random))
        query, query_empty = self.query_memory(queries, nodes, pooled)
        retrieved, retrieved_empty = self.caption_memory(hits, matchings, compared, kept)

        captions = [grac.words.encode(example.reference.words) for example in batch]
        tokens = self.decoder(
            embed(self.parts.decoder.embedding, padded([[START, *w] for w in captions], -1)),
            torch.cat([query, retrieved.reshape(size, -1, settings.width)], 1),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(WORD_SLOTS),
            memory_key_padding_mask=torch.cat([query_empty, retrieved_empty.reshape(size, -1)], 1),
        )
        caption = functional.cross_entropy(
            self.parts.decoder.output(tokens).flatten(0, 1),
            padded([[*words, END] for words in captions], -100).flatten(),
            label_smoothing=settings.label_smoothing,
        )
        _, others = self.encode([grac.corpus.graphs[index] for index in contrasted])
        labels = grac.bank.activities[contrasted], grac.bank.sequences[contrasted]
        retrieval = info_nce(self.parts.retrieval_head(others), *labels, settings.temperature)
        questions = grac.questioner.ask(batch, hits, matchings, random)
        head = self.parts.compatibility_head
        return caption, retrieval, head(compared, questions, grac.positive_weight)

    def optimizer(self):
        decoding = {*self.decoder.parameters(), *self.parts.decoder.parameters()}
        groups = [
            {"params": [p for p in self.parameters() if (p in decoding) == is_decoder], "lr": rate}
            for is_decoder, rate in (
                (True, self.settings.decoder_learning_rate),
                (False, self.settings.learning_rate),
            )
        ]
        return torch.optim.AdamW(groups, weight_decay=self.settings.weight_decay)

    def run_epoch(self, optimizer, epoch=0):
        settings, examples = self.settings, self.grac.corpus.examples
        random = np.random.default_rng([self.grac.seed, epoch])
        order = random.permutation(len(examples))
        torch.manual_seed(random.integers(1 << 62))
        total = 0.0
        self.train()
        starts = range(0, len(order), settings.batch_size)
        for step, start in enumerate(starts, start=1):
            batch = [examples[index] for index in order[start : start + settings.batch_size]]
            caption, retrieval, compatibility = self.losses(batch, random)
            loss = caption + settings.retrieval_weight * retrieval
            loss = loss + settings.compatibility_weight * compatibility
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.parameters(), settings.gradient_clip)
            optimizer.step()
            total += loss.item() * len(batch)
            if step % settings.refresh_steps == 0 or step == len(starts):
                self.refresh()
        return total / len(examples)


def as_data(graph):
    count = len(graph.nodes)
    edges = torch.zeros(count, count, graph.edges.shape[1])
    edges[0] = edges[:, 0] = torch.from_numpy(graph.edges)
    pairs = (1 - torch.eye(count)).nonzero().T
    return Data(torch.from_numpy(graph.nodes), pairs, edges[pairs[0], pairs[1]])


def padded(rows, filler):
    return torch.tensor([[*row, *[filler] * (WORD_SLOTS - len(row))] for row in rows])


def embed(embedding, words):
    return embedding.words(words.clamp(min=0)) + embedding.places.weight[:WORD_SLOTS]


def convolution(ours):
    heads, width = ours.attention.shape
    layer = GATv2Conv(
        ours.sender.in_features,
        width,
        heads,
        dropout=ours.dropout.rate,
        edge_dim=ours.edge.in_features,
        fill_value=0.0,
    )
    layer.lin_l, layer.lin_r, layer.lin_edge = ours.sender, ours.receiver, ours.edge
    layer.bias = ours.bias
    layer.att = nn.Parameter(ours.attention.detach()[None].clone())
    return layer


def copy_attention(ours, theirs):
    parts = ours.query, ours.key, ours.value
    theirs.in_proj_weight = nn.Parameter(torch.cat([part.weight for part in parts]).detach())
    theirs.in_proj_bias = nn.Parameter(torch.cat([part.bias for part in parts]).detach())
    theirs.out_proj.load_state_dict(ours.output.state_dict())


def copy_layer(ours, theirs):
    copy_attention(ours.attention, theirs.self_attn)
    theirs.linear1, theirs.linear2 = ours.feed_forward[0], ours.feed_forward[3]
    for number, norm in enumerate(ours.norms, start=1):
        setattr(theirs, f"norm{number}", norm)


def encoder(ours, settings):
    sizes = settings.width, settings.heads, settings.feed_forward, settings.encoder_dropout
    layer = nn.TransformerEncoderLayer(*sizes, batch_first=True, norm_first=True)
    theirs = nn.TransformerEncoder(layer, settings.layers, ours.norm, enable_nested_tensor=False)
    for pair in zip(ours.layers, theirs.layers, strict=True):
        copy_layer(*pair)
    return theirs


def decoder(ours, settings):
    sizes = settings.width, settings.heads, settings.feed_forward, settings.decoder_dropout
    layer = nn.TransformerDecoderLayer(*sizes, batch_first=True)
    theirs = nn.TransformerDecoder(layer, settings.layers)
    for our_layer, their_layer in zip(ours.layers, theirs.layers, strict=True):
        copy_layer(our_layer, their_layer)
        copy_attention(our_layer.reader, their_layer.multihead_attn)
    return theirs
