"""The graph language models written plainly, on the stock Hugging Face layers.

Every example brings its own copies of its neighbours, every text is padded, and every layer runs
in full. Virtual tokens are put before a layer's input and dropped from its output. Only the
weights that the graph adds are read from our networks.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from transformers import AutoModel, AutoTokenizer


def hide(shown):
    return torch.zeros(shown.shape, device=shown.device).masked_fill(~shown, -torch.inf)


class Padded(nn.Module):
    def __init__(self, name, max_tokens, pooling):
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModel.from_pretrained(name, dtype=torch.float32).eval()
        self.max_tokens, self.pooling, self._known = max_tokens, pooling, {}
        self.heads = self.model.config.num_attention_heads

    @property
    def layers(self):
        return (getattr(self.model, "encoder", None) or self.model.transformer).layer

    def tokens(self, texts):
        """Ids and flags ``[texts, longest]``. Each text is tokenised only once."""
        for text in set(texts) - self._known.keys():
            ids = self.tokenizer(text, truncation=True, max_length=self.max_tokens).input_ids
            self._known[text] = torch.tensor(ids)
        rows, pad = [self._known[text] for text in texts], self.tokenizer.pad_token_id
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=pad)
        return ids.to(self.model.device), (ids != pad).to(self.model.device)

    def pool(self, hidden, real):
        if self.pooling == "cls":
            return hidden[:, 0]
        return (hidden * real[..., None]).sum(1) / real.sum(1, keepdim=True)

    def stock(self, texts):
        """The pretrained model's own forward pass."""
        ids, real = self.tokens(texts)
        return self.pool(self.model(ids, attention_mask=real).last_hidden_state, real)

    def nest(self, ids, real, virtual):
        """The last layer's output for the texts' tokens, and for the virtual ones.

        ``virtual(layer, summaries)`` gives tokens ``[texts, m, width]`` and their attention
        biases ``[texts, heads, m]``.
        """
        hidden, slots = self.model.embeddings(ids), None
        for number, layer in enumerate(self.layers):
            bias, count = hide(real)[:, None], 0
            if number and virtual:
                tokens, own = virtual(number, self.pool(hidden, real))
                hidden, count = torch.cat([tokens, hidden], 1), tokens.shape[1]
                bias = torch.cat([own, bias.expand(-1, own.shape[1], -1)], 2)
            output = layer(hidden, bias[:, :, None])
            slots, hidden = output[:, :count], output[:, count:]
        return hidden, slots

    def aggregate(self, weights, centres, members, present):
        """``Agg`` of centres ``[n, width]`` over members ``[n, k, width]``."""
        query = F.linear(centres, weights.query.weight, weights.query.bias)
        keys = F.linear(members, weights.key.weight, weights.key.bias)
        values = F.linear(members, weights.value.weight, weights.value.bias)
        query, keys, values = (x.unflatten(-1, (self.heads, -1)) for x in (query, keys, values))
        scores = torch.einsum("nhd,nkhd->nhk", query, keys) / query.shape[-1] ** 0.5
        shares = (scores + hide(present)[:, None]).softmax(2)
        return torch.einsum("nhk,nkhd->nhd", shares, values).flatten(1)

    def with_centre(self, weights, centres, others, present):
        members = torch.cat([centres[:, None], others], 1)
        return self.aggregate(weights, centres, members, F.pad(present, (1, 0), value=True))


def finished(network, vectors):
    return F.normalize(vectors.float()) if network.settings.temperature else vectors.float()


def graphformers(padded, network, view, nodes, corrupt=None):
    """GraphFormers, Heterformer and Patton: the nodes' vectors, and their tokens' states."""
    settings, graph, count = network.settings, view.graph, len(nodes)
    heard = settings.num_neighbors * (1 if view.rng else settings.inference_factor)
    near = view.sample(graph.to_texts(), nodes, heard).nodes
    ids, real = padded.tokens([graph.texts[n] if n >= 0 else "" for n in [*nodes, *near.flat]])
    ids = corrupt(ids, real) if corrupt else ids
    plain = padded.model(ids[count:], attention_mask=real[count:], output_hidden_states=True)
    states = [padded.pool(h, real[count:]).unflatten(0, near.shape) for h in plain.hidden_states]
    sorts = [(states, network.on_device(near >= 0), network.text_bias, network.text_gain)]
    if settings.kind == "heterformer":
        by_type = [graph.to_type(name) for name in network.schema.textless]
        near = np.hstack([view.sample(a, nodes, settings.num_textless).nodes for a in by_type])
        states, present = [network.table(graph, near)] * len(states), network.on_device(near >= 0)
        sorts.append((states, present, network.textless_bias, network.textless_gain))

    def virtual(layer, centres):
        tokens, biases = [], []
        for states, present, bias, _ in sorts:
            tokens.append(padded.with_centre(network.aggregator, centres, states[layer], present))
            biases.append(bias[layer].expand(count, -1, -1))
        return torch.stack(tokens, 1), torch.cat(biases, 2)

    hidden, _ = padded.nest(ids[:count], real[:count], virtual)
    vectors = padded.pool(hidden, real[:count])
    length = vectors.norm(dim=1, keepdim=True)
    for states, present, _, gain in sorts if settings.readout else ():
        shares = present / present.sum(1, keepdim=True).clamp(min=1).sqrt()
        heard = (shares[..., None] * F.normalize(states[-1], dim=2)).sum(1)
        vectors = vectors + gain.exp() * length * heard
    return finished(network, vectors), hidden


def edgeformer_e(padded, network, view, nodes, ends):
    """The vectors of edges that have become nodes, whose ends are ``[nodes, 2]``."""
    ids, real = padded.tokens(view.graph.texts[nodes])
    ends = network.table(view.graph, ends)
    tokens = ends * ends.shape[2] ** 0.5
    hidden, _ = padded.nest(
        ids, real, lambda layer, _: (tokens, network.end_bias[layer].expand(len(nodes), -1, -1))
    )
    vectors = padded.pool(hidden, real)
    if network.settings.shortcut:
        vectors = F.normalize(vectors) + ends.sum(1)
    return finished(network, vectors)


def edgeformer_n(padded, network, view, node):
    """One node's vector."""
    settings, graph, nodes = network.settings, view.graph, np.array([node])
    far, edges = view.sample(graph.along_texts(), nodes, settings.num_edges)
    own, present = network.table(graph, nodes), network.on_device(edges >= 0)
    if not present.any():
        return finished(network, own)[0]
    ids, real = padded.tokens([graph.edge_texts[edge] if edge >= 0 else "" for edge in edges[0]])
    theirs, count = network.table(graph, far[0]), len(ids)
    ends = torch.stack([own.expand_as(theirs), theirs], 1) * own.shape[1] ** 0.5

    def virtual(layer, summaries):
        members = summaries.expand(count, -1, -1)
        token = padded.aggregate(network.siblings, summaries, members, present)
        bias = torch.cat([network.end_bias[layer], network.sibling_bias[layer]], 2)
        return torch.cat([ends, token[:, None]], 1), bias.expand(count, -1, -1)

    hidden, slots = padded.nest(ids, real, virtual)
    vectors = slots[:, 1] if settings.edge_vector == "slot" else padded.pool(hidden, real)
    if settings.shortcut:
        vectors = F.normalize(vectors) + theirs
    gathered = padded.aggregate(network.gatherer, own, vectors[None], present)
    return finished(network, own + gathered if settings.shortcut else gathered)[0]


def metern(padded, network, view, nodes):
    """The priors go before the embedded text, and through the layers like any other token."""
    ids, real = padded.tokens(view.graph.texts[nodes])
    prior = network.priors[view.relation].expand(len(nodes), -1, -1)
    hidden, count = torch.cat([prior, padded.model.embeddings(ids)], 1), prior.shape[1]
    for layer in padded.layers:
        hidden = layer(hidden, hide(F.pad(real, (count, 0), value=True))[:, None, None])
    return finished(network, padded.pool(hidden[:, count:], real))


def word_scores(model, states):
    """A stock masked language model's head, at every position."""
    if model.config.model_type == "distilbert":
        states = model.vocab_layer_norm(model.activation(model.vocab_transform(states)))
        return model.vocab_projector(states)
    return (getattr(model, "cls", None) or model.lm_head)(states)
