// A typed pointer claims that its block has that type, but it may dangle. Each claim is checked against the block's size
// and first words, and against the other claims to it. One that fails carries no type in the next marking.
#include "heap.h"

// How much a claim is to be trusted: a container's most, then a list's or tree's link to a block that links on.
enum { PLAIN, LINK, OWNER };

// For each block, the strongest claim to it.
struct verdict {
  uint32_t claim : 29; // plus one
  uint32_t rank : 2;
  uint32_t is_contested : 1; // by one that is as strong
};

struct checker {
  struct heap *heap;
  uint32_t (*of_slot)[ANY_SLOT + 1], *of_root, *of_hit; // claims, plus one
  bool *has_claims;                                     // by group
  struct verdict *verdicts;
  bool has_doubts, has_changed;
};

static inline bool is_to_start(const struct heap *heap, uint32_t edge) {
  return !(edge & (WEAK | INTERIOR)) && (heap->states[edge & TARGET] & STATE) == USED;
}

// Leaves as the answer each group and slot from which a pointer leads to the start of a block.
void heap_list_slots(struct heap *heap) {
  bool(*is_listed)[ANY_SLOT + 1] = heap_zeroed(heap, heap->groups.count, sizeof *is_listed);
  heap->answer.count = 0;
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++) {
    if (!(heap->states[block] & REACHED)) continue;
    uint32_t group = heap->nodes[block].label;
    for (uint32_t i = heap->nodes[block].first_edge; i < heap->nodes[block + 1].first_edge; i++) {
      if (is_listed[group][heap->slots[i]] || !is_to_start(heap, heap->edges[i])) continue;
      is_listed[group][heap->slots[i]] = true;
      PUSH(heap, heap->answer, uint64_t, (uint64_t)group << 8 | heap->slots[i]);
    }
  }
  free(is_listed);
}

// Leaves as the answer the hits that point to the start of a block, and by which marking came to it, or did not.
EXPORT void pw_heap_hits_to_starts(struct heap *heap, bool is_followed) {
  heap->answer.count = 0;
  for (uint32_t i = 0; i < heap->hits.count; i++) {
    struct hit hit = ITEMS(struct hit, heap->hits)[i];
    if (is_to_start(heap, hit.edge) && (heap->nodes[hit.edge & TARGET].link == (i | TO_HEADER)) == is_followed)
      PUSH(heap, heap->answer, uint64_t, i);
  }
}

static inline const struct claim *claim_of(const struct heap *heap, uint32_t number) {
  return ITEMS(struct claim, heap->claims) + number - 1;
}

// Whether what `outer` claims starts with what `inner` does, or is the same.
static bool starts_with(const struct heap *heap, const struct claim *outer, const struct claim *inner) {
  const uint64_t *types = heap->heads.items;
  for (uint64_t i = outer->heads; types[i] != NONE; i++)
    if (types[i] == types[inner->heads]) return true;
  return false;
}

static uint32_t rank_of(const struct heap *heap, const struct claim *claim, uint32_t block) {
  if (claim->is_owner) return OWNER;
  for (uint32_t i = heap->nodes[block].first_edge; claim->links && i < heap->nodes[block + 1].first_edge; i++)
    if (heap->slots[i] < 64 && claim->links >> heap->slots[i] & 1 && is_to_start(heap, heap->edges[i])) return LINK;
  return PLAIN;
}

enum fit { FITS, REFUTED, UNCLEAR };

// A larger block refutes nothing, since the type may be a header or a base class.
static inline enum fit fit_of(const struct heap *heap, const struct claim *claim, uint32_t block) {
  uint64_t shape = ITEMS(struct group, heap->groups)[heap->nodes[block].label].shape;
  uint64_t size = ITEMS(struct shape, heap->shapes)[shape].size;
  if (size == 0 || size > claim->most_bytes) return UNCLEAR;
  return size < claim->least_bytes || heap->traits[block] & claim->forbidden ? REFUTED : FITS;
}

static inline void weigh(struct checker *c, uint32_t number, uint32_t *edge, bool is_followed) {
  (void)is_followed;
  const struct heap *heap = c->heap;
  const struct claim *claim = claim_of(heap, number);
  uint32_t block = *edge & TARGET;
  enum fit fit = fit_of(heap, claim, block);
  c->has_doubts |= fit == REFUTED;
  if (fit != FITS) return;
  struct verdict *best = c->verdicts + block, own = {number, rank_of(heap, claim, block), false};
  if (!best->claim) {
    *best = own;
    return;
  }
  const struct claim *other = claim_of(heap, best->claim);
  bool is_within = starts_with(heap, other, claim), is_around = starts_with(heap, claim, other);
  c->has_doubts |= !is_within || !is_around;
  if (is_within || is_around) {
    if (!is_within) best->claim = number;
    if (own.rank > best->rank) best->rank = own.rank, best->is_contested = false;
  } else if (own.rank > best->rank) *best = own;
  else if (own.rank == best->rank) best->is_contested = true;
}

// A pointer that lost is the last choice for a holder. In a tie none is known to dangle, so each only loses its type.
static inline void judge(struct checker *c, uint32_t number, uint32_t *edge, bool is_followed) {
  const struct heap *heap = c->heap;
  const struct claim *claim = claim_of(heap, number);
  struct verdict best = c->verdicts[*edge & TARGET];
  enum fit fit = fit_of(heap, claim, *edge & TARGET);
  if (fit == UNCLEAR || (fit == FITS && !best.is_contested && starts_with(heap, claim, claim_of(heap, best.claim)))) return;
  *edge |= fit == FITS && best.is_contested ? INTERIOR : WEAK | INTERIOR;
  c->has_changed |= is_followed;
}

// Nearly every edge misses the cache, so its reads are started this many edges before.
enum { AHEAD = 32 };

// `is_followed` says that marking came to the block by this pointer.
static inline void each_claim(struct checker *c, void (*use)(struct checker *, uint32_t, uint32_t *, bool is_followed)) {
  struct heap *heap = c->heap;
  for (uint32_t i = 0; i < heap->hits.count && !halted(heap); i++) {
    uint32_t *edge = &ITEMS(struct hit, heap->hits)[i].edge;
    if (!is_to_start(heap, *edge)) continue;
    const struct node *node = heap->nodes + (*edge & TARGET);
    bool is_followed = node->link == (i | TO_HEADER);
    uint32_t claim = c->of_hit[i] ? c->of_hit[i] : is_followed ? c->of_root[node->label] : 0;
    if (claim) use(c, claim, edge, is_followed);
  }
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++) {
    if (!(heap->states[block] & REACHED) || !c->has_claims[heap->nodes[block].label]) continue;
    const uint32_t *claims = c->of_slot[heap->nodes[block].label];
    for (uint32_t i = heap->nodes[block].first_edge; i < heap->nodes[block + 1].first_edge; i++) {
      uint32_t ahead = heap->edges[least(i + AHEAD, heap->nodes[heap->count].first_edge)] & TARGET;
      __builtin_prefetch(heap->states + ahead), __builtin_prefetch(heap->nodes + ahead);
      __builtin_prefetch(heap->traits + ahead), __builtin_prefetch(c->verdicts + ahead);
      if (claims[heap->slots[i]] && is_to_start(heap, heap->edges[i]))
        use(c, claims[heap->slots[i]], heap->edges + i, heap->nodes[heap->edges[i] & TARGET].link == block);
    }
  }
}

void heap_check_claims(struct heap *heap) {
  struct checker c = {.heap = heap};
  c.of_slot = heap_zeroed(heap, heap->groups.count, sizeof *c.of_slot);
  c.of_root = heap_zeroed(heap, heap->groups.count, sizeof *c.of_root);
  c.of_hit = heap_zeroed(heap, heap->hits.count, sizeof *c.of_hit);
  c.has_claims = heap_zeroed(heap, heap->groups.count, sizeof *c.has_claims);
  c.verdicts = heap_zeroed(heap, heap->count, sizeof *c.verdicts);
  for (uint32_t number = 1; number <= heap->claims.count && !halted(heap); number++) {
    const struct claim *claim = claim_of(heap, number);
    if (claim->group == NONE) c.of_hit[claim->slot] = number;
    else if (claim->slot == NONE) c.of_root[claim->group] = number;
    else c.of_slot[claim->group][claim->slot] = number, c.has_claims[claim->group] = true;
  }
  each_claim(&c, weigh);
  if (c.has_doubts) each_claim(&c, judge);
  free(c.of_slot), free(c.of_root), free(c.of_hit), free(c.has_claims), free(c.verdicts);
  heap_mark_if(heap, c.has_changed);
}
