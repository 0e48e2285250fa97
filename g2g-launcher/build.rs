//! Sends g2g's calls of one libvpx function to `compat/vp8_threads.rs`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Wl,--wrap=vpx_codec_enc_init_ver");
}
