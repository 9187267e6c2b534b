"""Each neural method's loss, written straight from its formulas with dense float64 matrices and per-edge loops.

`noise` is a copy of the fast form's generator, and is asked for the same draws in the same order.
"""

import numpy as np
import torch
from torch.nn.functional import leaky_relu, logsigmoid, softplus


def nrm(x):
    length = x.norm(dim=-1, keepdim=True)
    return x / torch.where(length > 0, length, 1) * (length > 0)


def soft(x):
    return x / (x.square().sum(-1, keepdim=True) + 1e-8).sqrt()


def dot(a, b):
    return (a * b).sum(-1)


def symmetric(a):
    scale = torch.where(a.sum(1) > 0, a.sum(1) ** -0.5, 0)
    return scale[:, None] * a * scale


def row_mean(a):
    return a / torch.where(a.sum(1, keepdim=True) > 0, a.sum(1, keepdim=True), 1)


def bipartite(r):
    users, items = r.shape
    return torch.cat([torch.cat([r.new_zeros(users, users), r], 1), torch.cat([r.T, r.new_zeros(items, items)], 1)])


def masked(matrix, kept):
    """Keep the stored entries, in row order, that the mask marks."""
    out = torch.zeros_like(matrix)
    out[matrix != 0] = matrix[matrix != 0] * torch.tensor(kept)
    return out


def layers(a, x, count):
    out = [x]
    for _ in range(count):
        out.append(a @ out[-1])
    return out


def nce(nodes, x, y, keys, temperature):
    return sum(-dot(x[v], y[v]) / temperature + (y[keys] @ x[v] / temperature).logsumexp(0) for v in nodes)


def top(values, count):
    return set(np.argsort(-np.asarray(values), kind="stable")[:count].tolist())


class Dense:
    def __init__(self, method, batch, noise):
        self.method, self.s, self.noise, self.batch = method, method.settings, noise, batch
        self.p = {name: tensor.detach().double().requires_grad_() for name, tensor in method.named_parameters()}
        data = method.dataset
        self.R, self.S = (torch.tensor(matrix.toarray()).double() for matrix in (data.train, data.social))
        self.nu, self.ni = self.R.shape
        self.A = symmetric(bipartite(self.R))
        self.u, self.i, self.j = (
            batch.users.tolist(),
            (batch.positives + self.nu).tolist(),
            (batch.negatives + self.nu).tolist(),
        )
        self.users, self.items, self.B = list(range(self.nu)), list(range(self.nu, self.nu + self.ni)), len(batch)
        facts = data.facts
        triples = list(zip(facts.heads.tolist(), facts.relations.tolist(), facts.tails.tolist(), strict=True))
        both = triples + [(t, r + facts.n_relations, h) for h, r, t in triples]
        self.T = sorted(both, key=lambda edge: (edge[0], edge[2], edge[1]))

    def bern(self, matrix, keep):
        return masked(matrix, self.noise.bernoulli(int((matrix != 0).sum()), keep))

    def drop(self, x, rate):
        return x * torch.tensor(self.noise.dropout(np.arange(len(x)), x.shape[1], rate)) / (1 - rate)

    def bpr(self, z):
        return softplus(dot(z[self.u], z[self.j]) - dot(z[self.u], z[self.i]))

    def all_penalty(self):
        return self.s.l2 * sum(tensor.square().sum() for tensor in self.p.values())

    def batch_penalty(self, z):
        return self.s.l2 * z[self.u + self.i + self.j].square().sum() / (2 * self.B)

    def linear(self, name, x):
        return x @ self.p[f"{name}.weight"].T + self.p[f"{name}.bias"]

    def both_sides(self, x, y):
        return nce(self.u, x, y, self.users, self.s.temperature) + nce(self.i, x, y, self.items, self.s.temperature)

    def per_head(self, edges, x, message):
        """message(own edges) for each entity that heads an edge, and zero for the rest."""
        groups = [[edge for edge in edges if edge[0] == h] for h in range(len(x))]
        return torch.stack([message(own) if own else x.new_zeros(x.shape[1]) for own in groups])

    def relational(self, edges):
        xs, w = [self.p["entities"]], self.p["relations"]
        for _ in range(self.s.layers):
            mean = self.per_head(edges, xs[-1], lambda own: sum(w[r] * xs[-1][t] for _, r, t in own) / len(own))
            xs.append(nrm(self.drop(mean, self.s.dropout)))
        return [x[: self.ni] for x in xs]

    def lightgcn(self):
        a = self.bern(self.A, self.s.keep_rate) / (self.s.keep_rate if self.s.rescale else 1)
        return self.bpr(sum(layers(a, self.p["table"], self.s.layers))).mean() + self.all_penalty()

    def simgcl(self):
        views = []
        for _ in range(2):
            fs = [self.p["table"]]
            for _ in range(self.s.layers):
                m = self.A @ fs[-1]
                fs.append(m + self.s.noise * m.sign() * nrm(torch.tensor(self.noise.uniform(*m.shape))))
            views.append(soft(sum(fs)))
        z = sum(layers(self.A, self.p["table"], self.s.layers))
        return self.bpr(z).mean() + self.all_penalty() + self.s.contrast_weight * self.both_sides(*views) / self.B

    def lightgcl(self):
        left, right = (torch.tensor(factor) for factor in self.method.factors)
        es = [self.p["table"]]
        for _ in range(self.s.layers):
            es.append(self.bern(self.A, 1 - self.s.dropout) / (1 - self.s.dropout) @ es[-1])
        z, g, t = sum(es), es[0] + sum(bipartite(left @ right.T) @ e for e in es[:-1]), self.s.temperature
        sides = ((self.u, self.users), (self.i, self.items))
        contrast = sum(
            (z[keys] @ g[v] / t).logsumexp(0) - (dot(g[v], z[v]) / t).clamp(-5, 5)
            for nodes, keys in sides
            for v in nodes
        )
        return self.bpr(z).mean() + self.all_penalty() + self.s.contrast_weight * contrast / self.B

    def hccf(self):
        s, es, contrast, sides = self.s, [self.p["table"]], 0, (self.users, self.items)
        hs = [s.hyper_scale * es[0][side] @ w for side, w in zip(sides, self.p["to_hyperedges"], strict=True)]
        for _ in range(s.layers):
            g = self.bern(self.A, s.keep_rate) / s.keep_rate @ es[-1]
            dropped = [self.drop(h, 1 - s.keep_rate) for h in hs]
            y = torch.cat(
                [
                    leaky_relu(h @ leaky_relu(h.T @ es[-1][side], s.slope), s.slope)
                    for h, side in zip(dropped, sides, strict=True)
                ]
            )
            es.append(g + y)
            for nodes, keys in zip((set(self.u), set(self.i)), sides, strict=True):
                contrast += nce(nodes, nrm(g.detach() + 1e-8), nrm(y + 1e-8), keys, s.temperature) / len(nodes)
        return self.bpr(sum(es)).mean() + self.all_penalty() + s.contrast_weight * contrast

    def dccf(self):
        s, es, contrast = self.s, [self.p["table"]], 0
        users, items = sorted(set(self.u)), sorted({*self.i, *self.j})
        for _ in range(s.layers):
            x = es[-1]
            g = self.A @ x
            t = torch.cat(
                [
                    (x[side] @ c).softmax(1) @ c.T
                    for side, c in zip((self.users, self.items), self.p["prototypes"], strict=True)
                ]
            )
            adapted = [row_mean((self.A != 0) * (1 + nrm(y) @ nrm(y).T) / 2) @ x for y in (g, t)]
            es.append(x + g + t + sum(adapted))
            for y in (t, *adapted):
                contrast += nce(users, soft(g), soft(y), users, s.temperature) / len(users)
                contrast += nce(items, soft(g), soft(y), items, s.temperature) / len(
                    items if s.own_item_count else users
                )
        return self.bpr(sum(es)).mean() + self.all_penalty() + s.contrast_weight * contrast

    def autocf(self):
        s, e, n = self.s, self.p["table"], self.nu + self.ni
        a = bipartite(self.R) + torch.eye(n) * s.self_loops
        log_scores = logsigmoid(dot(nrm(a @ a @ e - a @ e - a.sum(1, keepdim=True) * e), nrm(e)))
        hidden = torch.zeros(n, dtype=torch.bool)
        hidden[list(top(log_scores.detach().numpy() + self.noise.gumbel(n), s.seeds))] = True
        for _ in range(s.mask_depth - 1):
            hidden = hidden | (a @ hidden.double() > 0)
        kept = a * ~hidden * ~hidden[:, None]
        hidden[self.noise.rng.integers(n, size=int(s.sample_rate * n))] = True
        one, other = self.noise.rng.choice(np.flatnonzero(hidden), (2, int(a.sum())))
        decoder = (kept + torch.eye(n)) > 0
        decoder[one, other] = decoder[other, one] = True
        es = layers(symmetric(kept), e, s.layers)
        for weights in self.p["attention"]:
            heads = zip(*((es[-1] @ w).chunk(s.heads, 1) for w in weights), strict=True)
            es.append(torch.cat([row_mean((q @ k.T).clamp(-10, 10).exp() * decoder) @ v for q, k, v in heads], 1))
        z = sum(es)

        def lse(nodes, keys):
            return (z[list(nodes)] @ z[keys].T).logsumexp(1).mean()

        spread = lse(set(self.u), self.users) + lse(set(self.i), self.items)
        return (
            lse(self.u, self.items)
            - dot(z[self.u], z[self.i]).mean()
            + s.contrast_weight * spread
            + self.all_penalty()
            - log_scores.mean()
        )

    def mhcn(self):
        m = self.S * self.S.T
        o, k = self.S - m, self.R @ self.R.T

        def sym(c):
            return c + c.T

        social = (
            sym(o @ o * o.T)
            + sym(m @ o * o.T + o @ m * o.T + o @ o * m)
            + sym(m @ m * o + m @ o * m + o @ m * m)
            + m @ m * m
            + sym(o @ o * o + o @ o.T * o + o.T @ o * o)
            + (o @ m * o + m @ o.T * o.T + o.T @ o * m)
            + (o.T @ m * o.T + m @ o * o + o @ o.T * m)
        )
        joint = k * m + sym(k * o)
        hs, r = [row_mean(h) for h in (social, joint, (k - joint) * (k - joint > 1))], self.A[: self.nu, self.nu :]

        def gate(x, name):
            return x * self.linear(name, x).sigmoid()

        def mix(xs):
            shares = torch.stack([dot(self.p["attention"], x @ self.p["attention_map"]) for x in xs]).softmax(0)
            return sum(share[:, None] * x for share, x in zip(shares, xs, strict=True))

        table = self.p["table"]
        cs = [layers(h, gate(table[self.users], f"gates.{c}"), self.s.layers) for c, h in enumerate(hs)]
        vs, ys = [gate(table[self.users], "gates.3")], [table[self.items]]
        for depth in range(self.s.layers):
            ys.append(r.T @ (mix([c[depth] for c in cs]) + vs[depth] / 2))
            vs.append(r @ ys[depth])
        *stars, v, y = (xs[0] + sum(map(nrm, xs[1:])) for xs in (*cs, vs, ys))
        users, supervision, permutation = mix(stars) + v / 2, 0, self.noise.rng.permutation
        for c, h in enumerate(hs):
            x = gate(users, f"self_supervision_gates.{c}")
            g, wrong_x = h @ x, x[permutation(self.nu)]
            wrong, wrong_too = (g[:, permutation(g.shape[1])][permutation(self.nu)] for _ in range(2))
            p, n, n2 = dot(x, g), dot(wrong_x, g), dot(x, wrong)
            supervision += (softplus(n - p) + softplus(n2 - n) + softplus(dot(wrong_too - g, g.mean(0)))).sum()
        return self.bpr(torch.cat([users, y])).sum() + self.all_penalty() + self.s.self_supervision_weight * supervision

    def dsl(self):
        s, links = self.s, (self.S + torch.eye(self.nu) * self.s.self_loops).clamp(max=1)
        scale = torch.where(links.sum(1) > 0, links.sum(1) ** -0.5, 0)
        z = sum(layers(self.A, self.p["table"], s.layers))
        y = sum(layers(scale[:, None] * links.T * scale, self.p["table"][self.users], s.social_layers))
        picked = self.batch.samples % int(self.S.sum())
        (a, b), wrong = self.S.nonzero()[picked].T, self.method.social_samples[2, picked]
        assert not self.S[a, wrong].any()
        v, w = self.noise.rng.integers(self.nu, size=2 * self.B).reshape(2, -1)
        hidden = (
            leaky_relu(self.drop(self.linear("pair_layer", torch.cat([z[v], z[w]], 1)), s.dropout), s.slope)
            + z[v]
            + z[w]
        )
        label = self.drop(self.linear("label_layer", hidden), s.dropout).sigmoid()[:, 0]
        social, alignment = (
            softplus(dot(y[a], y[wrong]) - dot(y[a], y[b])).sum(),
            (1 - label * dot(y[v], y[w])).relu().sum(),
        )
        return self.bpr(z).sum() + self.all_penalty() + s.social_weight * social + s.alignment_weight * alignment

    def kgin(self):
        s, theta = self.s, self.p["intent_logits"]
        edges = [edge for edge, kept in zip(self.T, self.noise.subset(len(self.T), s.keep_rate), strict=True) if kept]
        r = self.bern(row_mean(self.R), s.keep_rate) / (1 - s.keep_rate)
        xs, us, intents = self.relational(edges), [self.p["users"]], theta.softmax(1) @ self.p["relations"]
        for x in xs[:-1]:
            us.append(nrm(self.drop(r @ x * (1 + (us[-1] @ self.p["intent_keys"].T).softmax(1) @ intents), s.dropout)))

        def v(x, y):
            a, b = (((w[:, None] - w).square() + 1e-8).sqrt() for w in (x, y))
            a, b = (d - d.mean(0) - d.mean(1, keepdim=True) + d.mean() for d in (a, b))
            return ((a * b).mean().clamp(min=0) + 1e-8).sqrt()

        independence = sum(
            v(x, y) / (v(x, x) * v(y, y) + 1e-8).sqrt() for at, x in enumerate(theta) for y in theta[at + 1 :]
        )
        z = torch.cat([sum(us), sum(xs)])
        return self.bpr(z).mean() + self.batch_penalty(z) + s.independence_weight * independence

    def kgcl(self):
        s, w, stored = self.s, self.p["relations"], self.method.facts
        capped = list(zip(stored.rows.tolist(), stored.types.tolist(), stored.columns.tolist(), strict=True))
        assert set(capped) < set(self.T) and stored.degrees.max() == s.neighbours

        def rec(kept, a):
            edges, x = [edge for edge, keep in zip(capped, kept, strict=True) if keep], self.p["entities"]
            for _ in range(s.graph_layers):

                def attend(own, x=x):
                    logits = torch.stack(
                        [dot(self.linear("attention", torch.cat([x[h], x[t]])), w[r]) for h, r, t in own]
                    )
                    return leaky_relu(logits, 0.2).softmax(0) @ x[[t for _, _, t in own]]

                x = nrm(self.drop(self.per_head(edges, x, attend) + x * s.self_term, s.dropout))
            return sum(layers(a, torch.cat([self.p["users"], x[: self.ni]]), s.layers)) / (s.layers + 1)

        z = rec(self.noise.subset(len(capped), s.keep_rate), self.bern(self.A, s.keep_rate) / s.keep_rate)
        views = [
            nrm(rec(kept, symmetric(torch.tensor(graph.matrix().toarray() > 0).double())))
            for kept, graph in self.method.views
        ]
        return self.bpr(z).sum() + self.batch_penalty(z) + s.contrast_weight * self.both_sides(*views)

    def kgrec(self):
        s, noise, w, q, x0 = self.s, self.noise, self.p["relations"], self.p["query"], self.p["entities"]
        types = np.array([r for _, r, _ in self.T], np.int32)
        kept = noise.subsets(types, np.bincount(types), np.bincount(types) * s.keep_rate)
        edges = [edge for edge, keep in zip(self.T, kept, strict=True) if keep]

        def logits(own, x):
            return (
                torch.stack([((x[h] @ q) * (x[t] @ q) * w[r]).reshape(2, -1).sum(1) for h, r, t in own])
                / (s.width / 2) ** 0.5
            )

        groups = [[edge for edge in edges if edge[0] == h] for h in sorted({h for h, _, _ in edges})]
        a = torch.cat([logits(own, x0).mean(1).softmax(0) * len(own) for own in groups]).detach().numpy()
        around = [
            [[score for score, edge in zip(a, edges, strict=True) if edge[end] == i] or [1] for end in (0, 2)]
            for i in range(self.ni)
        ]
        b = np.array([(np.mean(out) + np.mean(into)) / 2 for out, into in around])
        noisy = a + noise.gumbel(len(edges))
        hidden = top(noisy, s.mask_size) | set(noise.rng.choice(len(edges), s.mask_size, replace=False).tolist())
        r = self.bern(row_mean(self.R), s.keep_rate) / s.keep_rate
        us, xs = [self.p["users"]], [x0]
        for _ in range(s.layers):

            def attend(own):
                values = torch.stack([w[r] * xs[-1][t] for _, r, t in own]).reshape(len(own), 2, -1)
                return (logits(own, xs[-1]).softmax(0)[:, :, None] * values).sum(0).flatten()

            us.append(nrm(self.drop(r @ xs[-1][: self.ni], s.dropout)))
            xs.append(
                nrm(
                    self.drop(
                        self.per_head([e for at, e in enumerate(edges) if at not in hidden], x0, attend), s.dropout
                    )
                )
            )
        x = sum(xs)
        rebuilt = torch.stack([softplus(-dot(x[h], w[r] * x[t])) for h, r, t in (edges[at] for at in hidden)]).mean()
        graph_view = sum(
            self.relational([edges[at] for at in top(noisy, len(edges) - int(s.view_drop_rate * len(edges)))])
        )
        count = int((r != 0).sum())
        drawn = top(
            b[r.nonzero()[:, 1]] + noise.gumbel(count) + noise.gumbel(count), int((1 - s.view_drop_rate) * count)
        )
        thin, ms, ys = (
            masked(r, [at in drawn for at in range(count)]) / (1 - s.view_drop_rate),
            [self.p["users"]],
            [x0[: self.ni]],
        )
        for depth in range(s.layers):
            ys.append(nrm(self.drop(thin.T @ ms[depth], s.dropout)))
            if depth + 1 < s.layers:
                ms.append(nrm(self.drop(thin @ ys[depth], s.dropout)))
        y, y2 = (
            nrm(self.linear(f"projectors.{at}.2", self.linear(f"projectors.{at}.0", view).relu()))
            for at, view in enumerate((sum(ys), graph_view))
        )
        order = noise.rng.permutation(self.ni)
        own, one, other = ((dot(*pair) / s.temperature).exp() for pair in ((y, y2), (y, y2[order]), (y2, y[order])))
        z = torch.cat([sum(us), x[: self.ni]])
        contrast = -(own / (2 * own + one + other)).log().mean()
        return (
            self.bpr(z).mean()
            + self.batch_penalty(z)
            + s.reconstruction_weight * rebuilt
            + s.contrast_weight * contrast
        )
