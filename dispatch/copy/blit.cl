// The library's own copy and fill kernels. `cargo xtask kernels` compiles them into objects/.
//
// They take their grid's size as arguments, so that they need no hidden ones. Stores of 16 bytes are
// aligned where there are many, and no load or store touches a byte outside its range.

#define WORKGROUP 256
#define ITEM __builtin_amdgcn_workitem_id_x()

typedef uint4 unaligned_uint4 __attribute__((aligned(1)));

// How many of the `bytes` at `start` come before the first multiple of 16.
static ulong head_of(global uchar *start, ulong bytes) {
    ulong head = -(ulong)start & 15;
    return head < bytes ? head : bytes;
}

// The byte at each address `a` becomes byte `a % 16` of `pattern`.
kernel void hsa_fill(ulong2 pattern, global uchar *to, ulong bytes, ulong items) {
    ulong item = __builtin_amdgcn_workgroup_id_x() * WORKGROUP + ITEM;
    ulong head = head_of(to, bytes), units = (bytes - head) / 16;
#pragma nounroll
    for (ulong unit = item; unit < units; unit += items)
        ((global ulong2 *)(to + head))[unit] = pattern;
    if (item < bytes - 16 * units) {
        global uchar *odd = to + (item < head ? item : item + 16 * units);
        uint phase = (uint)(ulong)odd;
        *odd = (phase & 8 ? pattern.y : pattern.x) >> 8 * (phase & 7);
    }
}

// Copies a box. In each workgroup, runs of 2^`lane_bits` work-items share a row.
kernel void hsa_copy(global uchar *to, global const uchar *from, ulong width, ulong rows,
                     ulong planes, ulong to_row, ulong to_plane, ulong from_row, ulong from_plane,
                     uint lane_bits, uint step_x, uint step_y, uint step_z) {
    uint x = (__builtin_amdgcn_workgroup_id_x() << lane_bits) + (ITEM & ((1u << lane_bits) - 1));
    uint first_row = (__builtin_amdgcn_workgroup_id_y() * WORKGROUP + ITEM) >> lane_bits;
#pragma nounroll
    for (ulong z = __builtin_amdgcn_workgroup_id_z(); z < planes; z += step_z) {
#pragma nounroll
        for (ulong y = first_row; y < rows; y += step_y) {
            global uchar *out = to + z * to_plane + y * to_row;
            global const uchar *in = from + z * from_plane + y * from_row;
            ulong head = head_of(out, width), end = width - (width - head) % 16;
#pragma nounroll
            for (ulong at = head + 16ul * x; at < end; at += 16ul * step_x)
                *(global uint4 *)(out + at) = *(global const unaligned_uint4 *)(in + at);
#pragma nounroll
            for (uint odd = x; odd < (uint)(head + width - end); odd += step_x) {
                ulong at = odd < head ? odd : end + odd - head;
                out[at] = in[at];
            }
        }
    }
}

// Writes the `bytes` that follow the first two arguments. It takes 64 work-items.
static void write_arguments(global uchar *to, uint bytes) {
    constant uchar *data = (constant uchar *)__builtin_amdgcn_kernarg_segment_ptr() + 16;
    uint whole = bytes & ~15u;
    if (16 * ITEM < whole)
        ((global unaligned_uint4 *)to)[ITEM] = ((constant uint4 *)data)[ITEM];
    if (whole + ITEM < bytes)
        to[whole + ITEM] = data[whole + ITEM];
}

#define WRITE(ROOM)                                                                     \
    typedef struct { uchar bytes[ROOM]; } room_##ROOM;                                  \
    kernel void hsa_write_##ROOM(global uchar *to, ulong bytes, room_##ROOM data) {     \
        write_arguments(to, bytes);                                                     \
    }

WRITE(112)
WRITE(1008)
