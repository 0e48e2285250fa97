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

struct Crop {
  int x, y, width, height;
  int left, top, inner_width, inner_height;
};

struct TensorJob {
  Component components[3];
  unsigned char *tensor;
  int colour_stride, row_stride, column_stride, item_bytes;
  int width, height, antialias;
  int high_byte, low_byte;
  float floor, matrix[3][4], gain[3], offset[3], margin;
  int count;
  Crop crops[96];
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

// A triangle over the pixels from `first` to before `end`, along one axis.
struct Filter {
  int first, end;
  float centre, radius;
};

// Without antialiasing, that is the two nearest pixels.
DEVICE Filter filter(int index, int from, int to, bool antialias) {
  float scale = (float)from / to;
  float centre = (index + 0.5f) * scale, radius = antialias && scale > 1.0f ? scale : 1.0f;
  int first = clamp(centre - radius + 0.5f, from - 1), end = clamp(centre + radius + 0.5f, from);
  return {first, end, centre, radius};
}

DEVICE float weight(const Filter &filter, int at) {
  float distance = at + 0.5f - filter.centre;
  return filter.radius - (distance < 0.0f ? -distance : distance);
}

// Each thread makes one pixel of one crop. The threads of the crops lie side by side.
KERNEL void picture_to_tensor(TensorJob job) {
  int number = THREAD_X / job.width, x = THREAD_X % job.width, y = THREAD_Y;
  if (number >= job.count || y >= job.height) return;
  const Crop &crop = job.crops[number];
  float rgb[3] = {job.margin, job.margin, job.margin};
  int inner_x = x - crop.left, inner_y = y - crop.top;
  if (inner_x >= 0 && inner_x < crop.inner_width && inner_y >= 0 && inner_y < crop.inner_height) {
    Filter across = filter(inner_x, crop.width, crop.inner_width, job.antialias);
    Filter down = filter(inner_y, crop.height, crop.inner_height, job.antialias);
    float total = rgb[0] = rgb[1] = rgb[2] = 0.0f;
    for (int row = down.first; row < down.end; row++) {
      // Each row has sums of its own, so that a large window loses no precision.
      float sums[3] = {}, row_total = 0.0f;
      for (int column = across.first; column < across.end; column++) {
        int from_x = crop.x + column, from_y = crop.y + row;
        float a = sample(job, job.components[0], from_x, from_y);
        a = a < job.floor ? job.floor : a;
        float b = sample(job, job.components[1], from_x, from_y);
        float c = sample(job, job.components[2], from_x, from_y);
        float share = weight(across, column);
        for (int colour = 0; colour < 3; colour++) {
          const float *terms = job.matrix[colour];
          sums[colour] += share * clamp(terms[0] * a + terms[1] * b + terms[2] * c + terms[3], 255.0f);
        }
        row_total += share;
      }
      for (int colour = 0; colour < 3; colour++) rgb[colour] += weight(down, row) * sums[colour];
      total += weight(down, row) * row_total;
    }
    for (int colour = 0; colour < 3; colour++) rgb[colour] /= total;
  }
  for (int colour = 0; colour < 3; colour++) {
    long long index = 3LL * number * job.width * job.height;
    index += colour * job.colour_stride + y * job.row_stride + x * job.column_stride;
    float value = rgb[colour] * job.gain[colour] + job.offset[colour];
    if (job.item_bytes == 4) ((float *)job.tensor)[index] = value;
    else if (job.item_bytes == 2) ((HALF *)job.tensor)[index] = value;
    else job.tensor[index] = level(value);
  }
}
