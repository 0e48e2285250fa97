//! Brings memory into the cache early. The processor does not foresee short rows that lie far apart.

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn prefetch<T>(items: &[T]) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    const LINE: usize = 64;
    let (mut at, end) = (items.as_ptr().addr() / LINE * LINE, items.as_ptr_range().end.addr());
    while at < end {
        // SAFETY: every such processor has the instruction, and it reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(at)) };
        at += LINE;
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn prefetch<T>(_: &[T]) {}
