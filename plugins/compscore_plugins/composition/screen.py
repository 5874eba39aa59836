"""Estimating every divergence cheaply, then evaluating only the likely nearest and farthest."""

import torch

from . import kernels
from .distance import Distributions, composition_score, jensen_shannon

# A word's likeliest tokens, whose terms are evaluated and not estimated.
_HEAD = 32
# One neuron in this many is too peaked for the low-rank basis, and keeps its own row.
_OUTLIER_SHARE = 16
# A rival that could improve a divergence by less than this share is not worth evaluating.
_NEGLIGIBLE = 1e-5
_COLUMNS_AT_ONCE = 2048


class Screen:
    """Estimates JS(p, q_i) for one layer's neurons, up to a constant for each word.

    With r the mean over neurons of √q_i, a token's term is, to first order in √q_i - r,

        -r log(1 + p / r²) (√q_i - r) + a constant,

    so one matrix product serves all neurons. A neuron's logits are small and linear in its value
    vector, so √q_i - r lies close to the span of the value vectors. The product is taken in that
    basis, and costs about one vocabulary projection.
    """

    def __init__(self, neurons: Distributions, values: torch.Tensor) -> None:
        self.neurons = neurons
        blocks = neurons.scaled.split(_COLUMNS_AT_ONCE, dim=1)
        means, spread = [], torch.zeros_like(values[:, 0])
        for block in blocks:
            roots = block.sqrt()
            means.append(roots.mean(0))
            spread += roots.sub_(means[-1]).square_().sum(1)
        self.outliers = spread.topk(len(values) // _OUTLIER_SHARE).indices
        # The last three columns take up what the softmax's normalisation adds.
        span = torch.column_stack([values, torch.ones_like(spread), spread, spread.sqrt()])
        self.basis = torch.linalg.qr(span.index_fill_(0, self.outliers, 0)).Q
        self.reference = torch.cat(means).square()
        rank = self.basis.shape[1]
        self.loadings = values.new_empty(rank + len(self.outliers), len(self.reference))
        targets = self.loadings.split(_COLUMNS_AT_ONCE, dim=1)
        for block, mean, target in zip(blocks, means, targets, strict=True):
            centred = block.sqrt().sub_(mean).mul_(mean)
            target[:rank] = self.basis.T @ centred
            target[rank:] = centred[self.outliers]

    def estimate(
        self, words: Distributions, active: torch.Tensor, scratch: torch.Tensor
    ) -> torch.Tensor:
        """Shape (words, active). ``scratch`` has the shape of the words' distributions."""
        p = words.scaled
        head = _top_columns(p, min(_HEAD, p.shape[1]))
        if p.is_cpu:
            kernels.log1p_ratios(p, self.reference, scratch)
        else:
            torch.div(p, self.reference, out=scratch).log1p_()
        reduced = scratch.scatter_(1, head, 0) @ self.loadings.T
        rank = self.basis.shape[1]
        tail = reduced[:, :rank] @ self.basis.T
        tail[:, self.outliers] = reduced[:, rank:]
        return -(tail.gather(1, active) + self._head_terms(p, head, active)) / p.shape[1]

    def _head_terms(
        self, p: torch.Tensor, head: torch.Tensor, active: torch.Tensor
    ) -> torch.Tensor:
        """½ Σ (p + q) log(p + q) - q log q over the head, less the constant p log p."""
        tokens, place = head.unique(return_inverse=True)
        all_q = self.neurons.scaled
        by_token = all_q.gather(1, tokens.expand(len(all_q), -1)).T.contiguous()
        likely = p.gather(1, head)
        total = torch.zeros(active.shape, device=p.device)
        for k in range(head.shape[1]):
            q, own = by_token[place[:, k]].gather(1, active), likely[:, k, None]
            both = q + own
            total += q * (both / q).log_() + own * (both / own).log_()
        return total / 2


def _top_columns(p: torch.Tensor, k: int) -> torch.Tensor:
    """Each row's k largest columns. They lie within the k blocks that have the largest maxima."""
    size, width = 32, p.shape[1]
    whole = width // size
    if whole < k:
        return p.topk(k).indices
    blocks = p[:, : whole * size].unflatten(1, (whole, size)).amax(2).topk(k).indices
    inside = (blocks[:, :, None] * size + torch.arange(size, device=p.device)).flatten(1)
    rest = torch.arange(whole * size, width, device=p.device).expand(len(p), -1)
    columns = torch.cat([inside, rest], 1)
    return columns.gather(1, p.gather(1, columns).topk(k).indices)


def refined_scores(
    words: Distributions,
    neurons: Distributions,
    active: torch.Tensor,
    estimates: torch.Tensor,
    candidates: int,
) -> torch.Tensor:
    """The score, from the exact divergences of at least ``candidates`` neurons at each end."""
    ends = []
    for sign in (1, -1):
        ranked, order = (sign * estimates).sort(1)
        ends.append(
            sign * _least(words, neurons, active.gather(1, order), ranked, sign, candidates)
        )
    return composition_score(*ends)


def _least(
    words: Distributions,
    neurons: Distributions,
    ranked: torch.Tensor,
    estimates: torch.Tensor,
    sign: int,
    candidates: int,
) -> torch.Tensor:
    """The least of sign × divergence, over neurons ``ranked`` by their ``estimates`` of it.

    The evaluated neurons show how far the estimates err for this word. The search doubles until
    the next neuron could not win even by erring more than any of them.
    """
    best = torch.full((len(ranked),), torch.inf, dtype=torch.float64, device=ranked.device)
    low, high = best.clone(), -best
    word = torch.arange(len(ranked), device=ranked.device)
    start, stop = 0, candidates
    while len(word):
        exact = sign * jensen_shannon(words, neurons, word, ranked[word, start:stop])
        errors = exact - estimates[word, start:stop]
        best[word] = torch.minimum(best[word], exact.amin(1))
        if stop >= ranked.shape[1]:
            break
        low[word] = torch.minimum(low[word], errors.amin(1))
        high[word] = torch.maximum(high[word], errors.amax(1))
        rival = estimates[word, stop] + low[word] - (high[word] - low[word])
        word = word[rival < best[word] - _NEGLIGIBLE * best[word].abs()]
        start, stop = stop, 2 * stop
    return best
