"""Every question in plain loops: sweeps in place, the last of tied actions, lists and dicts."""

import math
import random


def q(outcomes, gamma, V):
    total = 0.0
    for p, t, r, done in outcomes:
        total += p * (r + gamma * (0 if done else V[t]))
    return total


def best(P, legal, gamma, V, s, sign=1):
    top, choice = -math.inf, 0
    for a in legal[s]:
        if sign * q(P[s][a], gamma, V) >= top:
            top, choice = sign * q(P[s][a], gamma, V), a
    return sign * top, choice


def stored(value):
    return value


def iterate(update, n, tol):
    V = [0.0] * n
    for _ in range(1500):  # some wrong edits of this file never settle
        delta = 0
        for s in range(n):
            new = stored(update(V, s))
            delta = max(delta, abs(new - V[s]))
            V[s] = new
        if delta < tol:
            break
    return V


def backup(P, legal, gamma, V):
    return {s: stored(best(P, legal, gamma, V, s)[0]) for s in range(len(P))}


def evaluate_policy(P, policy, gamma, tol):
    def update(V, s):
        return sum(chance * q(P[s][a], gamma, V) for a, chance in enumerate(policy[s]))

    return iterate(update, len(P), tol)


def minimax(P, legal, player, gamma, tol):
    sign = [1 - 2 * who for who in player]
    V = iterate(lambda V, s: best(P, legal, gamma, V, s, sign[s])[0], len(P), tol)
    return V, [best(P, legal, gamma, V, s, sign[s])[1] for s in range(len(P))]


def value_iteration(P, legal, gamma, tol):
    return minimax(P, legal, [0] * len(P), gamma, tol)


def policy_iteration(P, legal, gamma, tol, start):
    policies = [start]
    for _ in range(20):
        chances = [[float(a == choice) for a in range(len(P[0]))] for choice in policies[-1]]
        V = evaluate_policy(P, chances, gamma, tol)
        policies.append([best(P, legal, gamma, V, s)[1] for s in range(len(P))])
        if all(new == old for new, old in zip(policies[-1], policies[-2], strict=True)):
            break
    return V, policies


def replay(Q, log, alpha, gamma, on_policy):
    for s, a, r, t, b, done, _cut in log:
        later = Q[t][b] if on_policy else max(Q[t])
        Q[s][a] = (1 - alpha) * Q[s][a] + alpha * (r + gamma * (0 if done else later))
    return Q


def q_learning(Q, log, alpha, gamma):
    return replay(Q.tolist(), log, alpha, gamma, False)


def sarsa(Q, log, alpha, gamma):
    return replay(Q.tolist(), log, alpha, gamma, True)


def train(env, gamma, steps):
    actions = range(env.action_space.n)
    Q = [[0.0 for _ in actions] for _ in range(env.observation_space.n)]

    def allowed(s, info):
        legal = [a for a in actions if info["action_mask"][a]]
        Q[s] = [Q[s][a] if a in legal else -math.inf for a in actions]
        return legal

    s, info = env.reset()
    for _ in range(steps):
        legal = allowed(s, info)
        a = random.choice(legal) if random.random() < 0.1 else Q[s].index(max(Q[s]))
        t, r, done, cut, info = env.step(a)
        allowed(t, info)
        replay(Q, [(s, a, r, t, 0, done, cut)], 0.1, gamma, False)
        s, info = env.reset() if done or cut else (t, info)
    return [row.index(max(row)) for row in Q]


def soft_optimum(P, reference, beta):
    def weights(V, s):
        return [w * math.exp(q(P[s][a], 1, V) / beta) for a, w in enumerate(reference[s])]

    V = iterate(lambda V, s: beta * math.log(sum(weights(V, s))), len(P), 1e-12)
    return V, [[w / sum(weights(V, s)) for w in weights(V, s)] for s in range(len(P))]


def discounted_return(rewards, gamma):
    G = 0
    for r in reversed(rewards):
        G = r + gamma * G
    return G


def sample_averages(arms, pulls):
    paid = {arm: [r for a, r in pulls if a == arm] for arm in range(arms)}
    return {arm: sum(rewards) / max(len(rewards), 1) for arm, rewards in paid.items()}


def ucb(payouts, c, steps):
    paid, pulled = [[row[0]] for row in payouts], []
    for t in range(len(paid), len(paid) + steps):
        top = -math.inf
        for a, rewards in enumerate(paid):
            index = sum(rewards) / len(rewards) + c * math.sqrt(math.log(t) / len(rewards))
            if index >= top:
                top, arm = index, a
        paid[arm].append(payouts[arm][len(paid[arm])])
        pulled.append(arm)
    return pulled


def softmax(row):
    return [math.exp(x) / sum(map(math.exp, row)) for x in row]


def gradient_bandit(H, pulls, alpha):
    earlier = []
    for arm, r in pulls:
        pi, baseline = softmax(H), sum(earlier) / max(len(earlier), 1)
        for b in range(len(H)):
            H[b] += alpha * (r - baseline) * (1 - pi[b] if b == arm else -pi[b])
        earlier.append(r)
    return H


def play(env, steps):
    env.reset()
    Q, N = [0] * env.action_space.n, [0] * env.action_space.n
    for _ in range(steps):
        arm = env.action_space.sample() if random.random() < 0.1 else Q.index(max(Q))
        N[arm] += 1
        Q[arm] += (env.step(arm)[1] - Q[arm]) / N[arm]


def dot(x, w):
    return sum(a * b for a, b in zip(x, w, strict=True))


def semi_gradient_td(w, X, log, alpha, gamma):
    for s, r, t, done, _cut in log:
        error = r + gamma * (0 if done else dot(X[t], w)) - dot(X[s], w)
        for i in range(len(w)):
            w[i] += alpha * error * X[s][i]
    return w


def td_fixed_point(X, P, R, d, gamma):
    n, states = len(X[0]), range(len(X))
    rows = [[0.0] * (n + 1) for _ in range(n)]
    for s in states:
        for i in range(n):
            for j in range(n):
                ahead = sum(P[s][t] * X[t][j] for t in states)
                rows[i][j] += d[s] * X[s][i] * (X[s][j] - gamma * ahead)
            rows[i][n] += d[s] * X[s][i] * R[s]
    for i in range(n):  # Gauss-Jordan
        rows[i] = [x / rows[i][i] for x in rows[i]]
        for k in set(range(n)) - {i}:
            rows[k] = [x - rows[k][i] * y for x, y in zip(rows[k], rows[i], strict=True)]
    return [row[n] for row in rows]


def double_dqn_targets(rewards, terminated, truncated, online, target, gamma):
    for i, row in enumerate(online.tolist()):
        if not terminated[i]:
            rewards[i] += gamma * target[i][row.index(max(row))]
    return rewards


def reinforce(theta, episode, baseline, gamma):
    gradient = [[0.0 for _ in row] for row in theta]
    for t, (s, a, _) in enumerate(episode):
        G = discounted_return([r for _, _, r in episode[t:]], gamma)
        for b, chance in enumerate(softmax(theta[s])):
            gradient[s][b] += gamma**t * (G - baseline[s]) * ((b == a) - chance)
    return gradient


def gae(rollout, gamma, lam):
    advantages = []
    for t in range(len(rollout)):
        total = 0
        for k, (r, v, after, done, cut) in enumerate(rollout[t:]):
            total += (gamma * lam) ** k * (r + gamma * (0 if done else after) - v)
            if done or cut:
                break
        advantages.append(total)
    return advantages


def ppo_objective(log_probs, old_log_probs, advantages, epsilon):
    found = []
    for new, old, A in zip(log_probs, old_log_probs, advantages, strict=True):
        ratio = math.exp(new) / math.exp(old)
        found.append(A * min(ratio, 1 + epsilon) if A > 0 else A * max(ratio, 1 - epsilon))
    return found


def rloo_weights(rewards):
    return [[r - (sum(row) - r) / (len(row) - 1) for r in row] for row in rewards]


def grpo_weights(rewards):
    weights = []
    for row in rewards:
        mean = sum(row) / len(row)
        deviation = math.sqrt(sum((r - mean) ** 2 for r in row) / (len(row) - 1))
        weights.append([(r - mean) / (deviation + 1e-4) for r in row])
    return weights


def dpo_weights(policy, reference, beta):
    weights = []
    for (chosen, rejected), (old_chosen, old_rejected) in zip(policy, reference, strict=True):
        margin = (chosen - old_chosen) - (rejected - old_rejected)
        weights.append(beta * (1 - 1 / (1 + math.exp(-beta * margin))))
    return weights
