// Converts between packed RGB and NV12, for hooks that take only NV12.
// Each thread handles a block of 2 by 2 pixels.
//
// After a change, make kernels.ptx again in this folder, with:
//
//   clang -x cuda --cuda-device-only --cuda-gpu-arch=sm_52 -nocudainc -nocudalib -O2 -S \
//     -o kernels.ptx kernels.cu

#ifndef KERNEL
#define KERNEL extern "C" __attribute__((global))
#define DEVICE static __attribute__((device))
#define THREAD_X (__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x())
#define THREAD_Y (__nvvm_read_ptx_sreg_ctaid_y() * __nvvm_read_ptx_sreg_ntid_y() + __nvvm_read_ptx_sreg_tid_y())
#endif

// Laid out as `Job` in convert.rs.
struct Job {
  unsigned char *rgb, *luma, *chroma;
  long long rgb_pitch, luma_pitch, chroma_pitch;
  int width, height;
  int step, red, green, blue;
  float kr, kb;
  float luma_floor, luma_gain, chroma_gain;
};

struct Block {
  unsigned char y[4], u, v;
};

DEVICE unsigned char level(float value) {
  return value <= 0.0f ? 0 : value >= 255.0f ? 255 : (unsigned char)(value + 0.5f);
}

DEVICE unsigned char *pixel(const Job &job, int x, int y) {
  return job.rgb + y * job.rgb_pitch + x * job.step;
}

// Past an odd edge, the last column or row stands in.
DEVICE int column(const Job &job, int block, int corner) {
  int x = 2 * block + (corner & 1);
  return x < job.width ? x : job.width - 1;
}

DEVICE int row(const Job &job, int block, int corner) {
  int y = 2 * block + (corner >> 1);
  return y < job.height ? y : job.height - 1;
}

DEVICE Block encode(const Job &job, int bx, int by) {
  Block block;
  float blue = 0.0f, red = 0.0f;
  for (int corner = 0; corner < 4; corner++) {
    const unsigned char *from = pixel(job, column(job, bx, corner), row(job, by, corner));
    float r = from[job.red], g = from[job.green], b = from[job.blue];
    float y = job.kr * r + (1.0f - job.kr - job.kb) * g + job.kb * b;
    block.y[corner] = level(job.luma_floor + job.luma_gain * y);
    blue += b - y;
    red += r - y;
  }
  block.u = level(128.0f + job.chroma_gain * blue / (8.0f * (1.0f - job.kb)));
  block.v = level(128.0f + job.chroma_gain * red / (8.0f * (1.0f - job.kr)));
  return block;
}

KERNEL void rgb_to_nv12(Job job) {
  int bx = THREAD_X, by = THREAD_Y;
  if (2 * bx >= job.width || 2 * by >= job.height) return;
  Block block = encode(job, bx, by);
  for (int corner = 0; corner < 4; corner++)
    job.luma[row(job, by, corner) * job.luma_pitch + column(job, bx, corner)] = block.y[corner];
  unsigned char *chroma = job.chroma + by * job.chroma_pitch + 2 * bx;
  chroma[0] = block.u;
  chroma[1] = block.v;
}

// Writes only the pixels whose NV12 values were changed, so the others lose nothing.
KERNEL void nv12_edits_to_rgb(Job job) {
  int bx = THREAD_X, by = THREAD_Y;
  if (2 * bx >= job.width || 2 * by >= job.height) return;
  Block before = encode(job, bx, by);
  const unsigned char *chroma = job.chroma + by * job.chroma_pitch + 2 * bx;
  bool recoloured = chroma[0] != before.u || chroma[1] != before.v;
  float blue = (chroma[0] - 128.0f) * 2.0f * (1.0f - job.kb) / job.chroma_gain;
  float red = (chroma[1] - 128.0f) * 2.0f * (1.0f - job.kr) / job.chroma_gain;
  for (int corner = 0; corner < 4; corner++) {
    int x = column(job, bx, corner), y = row(job, by, corner);
    unsigned char coded = job.luma[y * job.luma_pitch + x];
    if (!recoloured && coded == before.y[corner]) continue;
    float luma = (coded - job.luma_floor) / job.luma_gain;
    unsigned char *to = pixel(job, x, y);
    to[job.red] = level(luma + red);
    to[job.green] = level(luma - (job.kr * red + job.kb * blue) / (1.0f - job.kr - job.kb));
    to[job.blue] = level(luma + blue);
  }
}
