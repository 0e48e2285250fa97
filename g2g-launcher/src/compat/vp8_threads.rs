//! g2g 0.12 gives `vp8enc` eight threads. Those of libvpx spin while they wait for one another, so
//! beside a busy model it is up to twenty times slower than with one, as GStreamer's has.
//! `build.rs` has the linker put this function in the place of libvpx's.
//! Test: `test_g2gs_vp8_encoder_starts_no_threads`.

use std::ffi::{c_int, c_long, c_uint, c_void};

/// In 32-bit words: more than any `vpx_codec_enc_cfg_t` has.
const CONFIG_ROOM: usize = 1024;
/// Fewer than any has, and enough for the fields that g2g sets.
const COPIED: usize = 64;
/// The place of `g_threads`.
const THREADS: usize = 1;

#[repr(C, align(16))]
struct Config([c_uint; CONFIG_ROOM]);

unsafe extern "C" {
    fn vpx_codec_vp8_cx() -> *const c_void;
    fn vpx_codec_enc_config_default(codec: *const c_void, to: *mut Config, usage: c_uint) -> c_int;
    fn __real_vpx_codec_enc_init_ver(
        context: *mut c_void,
        codec: *const c_void,
        config: *const c_void,
        flags: c_long,
        version: c_int,
    ) -> c_int;
}

/// # Safety
///
/// As for `vpx_codec_enc_init_ver`, with a `config` that is not null.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_vpx_codec_enc_init_ver(
    context: *mut c_void,
    codec: *const c_void,
    mut config: *const c_void,
    flags: c_long,
    version: c_int,
) -> c_int {
    let mut own = Config([0; CONFIG_ROOM]);
    // SAFETY: `own` has room for a whole configuration, and libvpx copies it before it returns.
    unsafe {
        if codec == vpx_codec_vp8_cx() && vpx_codec_enc_config_default(codec, &mut own, 0) == 0 {
            config.cast::<c_uint>().copy_to_nonoverlapping(own.0.as_mut_ptr(), COPIED);
            own.0[THREADS] = 1;
            config = (&raw const own).cast();
        }
        __real_vpx_codec_enc_init_ver(context, codec, config, flags, version)
    }
}
