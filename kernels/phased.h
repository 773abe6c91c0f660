// The device's side of AMD's phased hostcall protocol, which the tests' device libraries predate.

#define GLOBAL __attribute__((address_space(1)))
#define SYSTEM __MEMORY_SCOPE_SYSTEM
#define AGENT __MEMORY_SCOPE_DEVICE

struct Phases {
  GLOBAL unsigned *device, *host, *claims;
  GLOBAL Word (*headers)[2], (*payloads)[64][8];
  Word doorbell;
  unsigned count;
};

static DEVICE bool is_pending(Phases *buffer, unsigned packet) {
  return __scoped_atomic_load_n(buffer->device + packet, __ATOMIC_ACQUIRE, SYSTEM) !=
         __scoped_atomic_load_n(buffer->host + packet, __ATOMIC_ACQUIRE, SYSTEM);
}

static DEVICE void unclaim(Phases *buffer, unsigned packet) {
  __scoped_atomic_fetch_and(buffer->claims + packet / 32, ~(1u << packet % 32), __ATOMIC_RELAXED, AGENT);
}

static DEVICE unsigned claim(Phases *buffer) {
  for (unsigned packet = 0;; packet = packet + 1 < buffer->count ? packet + 1 : 0) {
    unsigned bit = 1u << packet % 32;
    if (__scoped_atomic_fetch_or(buffer->claims + packet / 32, bit, __ATOMIC_RELAXED, AGENT) & bit)
      __builtin_amdgcn_s_sleep(1);
    else if (is_pending(buffer, packet))
      unclaim(buffer, packet);
    else
      return packet;
  }
}

#ifdef PHASED

// AMD's code skips the rings that follow another within 10 us. This skips two of every three.
static DEVICE Word last_call asm("last_signal_time");

static DEVICE Reply call_phased(Phases *buffer, unsigned service, const Word *words, bool may_ring) {
  unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)), packet = 0;
  bool leads = lane == __builtin_amdgcn_readfirstlane(lane);
  Word active = __builtin_amdgcn_read_exec();
  if (leads) packet = claim(buffer);
  packet = __builtin_amdgcn_readfirstlane(packet);
  GLOBAL Word *payload = buffer->payloads[packet][lane];
  for (int word = 0; word < 8; word++) payload[word] = words[word];
  if (leads) {
    buffer->headers[packet][0] = active, *(GLOBAL unsigned *)&buffer->headers[packet][1] = service;
    unsigned phase = __scoped_atomic_load_n(buffer->device + packet, __ATOMIC_RELAXED, SYSTEM);
    __scoped_atomic_store_n(buffer->device + packet, phase ^ 1, __ATOMIC_RELEASE, SYSTEM);
    Word next = __scoped_atomic_load_n(&last_call, __ATOMIC_RELAXED, AGENT) + 1;
    if (__scoped_atomic_exchange_n(&last_call, next, __ATOMIC_RELAXED, AGENT) % 3 == 0 && may_ring)
      __ockl_hsa_signal_add(buffer->doorbell, 1, __ATOMIC_RELEASE);
    while (is_pending(buffer, packet)) __builtin_amdgcn_s_sleep(1);
  }
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
  Reply reply = {payload[0], payload[1]};
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  if (leads) unclaim(buffer, packet);
  return reply;
}

// It takes the place of the device libraries' own.
LIBRARY Reply __ockl_hostcall_internal(void *buffer, unsigned service, Word a, Word b, Word c, Word d,
                                       Word e, Word f, Word g, Word h) {
  const Word words[] = {a, b, c, d, e, f, g, h};
  return call_phased((Phases *)buffer, service, words, true);
}

#endif
