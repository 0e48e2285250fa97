// Converts between packed RGB and NV12, for hooks that take only NV12, and makes tensors.
//
// After a change, make kernels.ptx again in this folder, with:
//
//   clang -x cuda --cuda-device-only --cuda-gpu-arch=sm_52 -nocudainc -nocudalib -O2 -S \
//     -o kernels.ptx kernels.cu

#ifndef KERNEL
#define KERNEL extern "C" __attribute__((global))
#define DEVICE static __attribute__((device))
#define HALF __fp16
#define THREAD_X (__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x())
#define THREAD_Y (__nvvm_read_ptx_sreg_ctaid_y() * __nvvm_read_ptx_sreg_ntid_y() + __nvvm_read_ptx_sreg_tid_y())
#endif

// Laid out as `Job` in convert.rs. Each thread handles a block of 2 by 2 pixels.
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

// Laid out as in tensor/device.rs.
struct Component {
  unsigned char *start;
  long long pitch;
  int step, last_column, shift_x, shift_y;
};

struct TensorJob {
  Component components[3];
  unsigned char *tensor;
  int colour_stride, row_stride, column_stride, item_bytes;
  int frame_width, frame_height, width, height, inner_width, inner_height, left, top;
  float scale_x, scale_y;
  int high_byte, low_byte;
  float floor, matrix[3][4], gain[3], offset[3], margin;
};

DEVICE float clamp(float value, float highest) {
  return value < 0.0f ? 0.0f : value > highest ? highest : value;
}

DEVICE float sample(const TensorJob &job, const Component &component, int x, int y) {
  int column = x >> component.shift_x;
  column = column < component.last_column ? column : component.last_column;
  const unsigned char *at = component.start + (y >> component.shift_y) * component.pitch + column * component.step;
  return at[job.high_byte] << 8 | at[job.low_byte];
}

// Each thread makes one pixel of the tensor, from four of the frame.
KERNEL void picture_to_tensor(TensorJob job) {
  int x = THREAD_X, y = THREAD_Y;
  if (x >= job.width || y >= job.height) return;
  float rgb[3] = {job.margin, job.margin, job.margin};
  int inner_x = x - job.left, inner_y = y - job.top;
  if (inner_x >= 0 && inner_x < job.inner_width && inner_y >= 0 && inner_y < job.inner_height) {
    float across = clamp((inner_x + 0.5f) * job.scale_x - 0.5f, job.frame_width - 1);
    float down = clamp((inner_y + 0.5f) * job.scale_y - 0.5f, job.frame_height - 1);
    int first_x = across, first_y = down;
    float right = across - first_x, lower = down - first_y;
    rgb[0] = rgb[1] = rgb[2] = 0.0f;
    for (int corner = 0; corner < 4; corner++) {
      float weight = (corner & 1 ? right : 1.0f - right) * (corner & 2 ? lower : 1.0f - lower);
      // So no neighbour past an edge is read.
      if (weight == 0.0f) continue;
      int from_x = first_x + (corner & 1), from_y = first_y + (corner >> 1);
      float a = sample(job, job.components[0], from_x, from_y);
      a = a < job.floor ? job.floor : a;
      float b = sample(job, job.components[1], from_x, from_y);
      float c = sample(job, job.components[2], from_x, from_y);
      for (int colour = 0; colour < 3; colour++) {
        const float *terms = job.matrix[colour];
        rgb[colour] += weight * clamp(terms[0] * a + terms[1] * b + terms[2] * c + terms[3], 255.0f);
      }
    }
  }
  for (int colour = 0; colour < 3; colour++) {
    int index = colour * job.colour_stride + y * job.row_stride + x * job.column_stride;
    float value = rgb[colour] * job.gain[colour] + job.offset[colour];
    if (job.item_bytes == 4) ((float *)job.tensor)[index] = value;
    else if (job.item_bytes == 2) ((HALF *)job.tensor)[index] = value;
    else job.tensor[index] = level(value);
  }
}
