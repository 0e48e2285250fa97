//! libgstanalytics, which GStreamer has from 1.24 on, if gst-plugins-bad is installed.

use std::ffi::c_void;
use std::sync::LazyLock;

use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo};
use gst::glib::ffi::gboolean;
use gst::glib::gobject_ffi::GValue;

const FILE: &str = "libgstanalytics-1.0.so.0";

/// `GstAnalyticsMtd`: one entry of a relation meta.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) id: u32,
    pub(super) meta: *mut GstMeta,
}

/// The start of `GstAnalyticsMtdImpl`, whose address is the type of an entry.
#[repr(C)]
pub(super) struct EntryType {
    name: *const c_void,
    pub(super) transform: Option<
        unsafe extern "C" fn(
            *mut GstBuffer,
            *mut Entry,
            *mut GstBuffer,
            u32,
            *mut c_void,
        ) -> gboolean,
    >,
}

macro_rules! functions {
    ($table:ident, $prefix:literal { $($field:ident = $name:literal ($($argument:ty),*) -> $result:ty;)* }) => {
        pub(super) struct $table {
            $(pub(super) $field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl $table {
            fn find() -> Option<Self> {
                let library = FILE_HANDLE.as_ref()?;
                // SAFETY: each function has the type that it is given here, and the library stays open.
                Some(Self { $($field: *unsafe { library.get(concat!($prefix, $name)) }.ok()?,)* })
            }
        }
    };
}

type Meta = *mut GstMeta;
type Type = *const EntryType;
type Out<T> = *mut T;

functions!(Library, "gst_analytics_" {
    info = "relation_meta_get_info"() -> *const GstMetaInfo;
    len = "relation_get_length"(Meta) -> usize;
    type_of = "mtd_get_mtd_type"(&Entry) -> Type;
    size_of = "mtd_get_size"(&Entry) -> usize;
    data = "relation_meta_get_mtd_data"(Meta, u32) -> *mut u8;
    add = "relation_meta_add_mtd"(Meta, Type, usize, Out<Entry>) -> *mut u8;
    relation = "relation_meta_get_relation"(Meta, u32, u32) -> i32;
    relate = "relation_meta_set_relation"(Meta, i32, u32, u32) -> gboolean;
    next_related = "relation_meta_get_direct_related"(Meta, u32, i32, Type, Out<usize>, Out<Entry>) -> gboolean;

    box_type = "od_mtd_get_mtd_type"() -> Type;
    box_label = "od_mtd_get_obj_type"(&Entry) -> u32;
    box_place = "od_mtd_get_location"(&Entry, Out<i32>, Out<i32>, Out<i32>, Out<i32>, Out<f32>) -> gboolean;
    add_box = "relation_meta_add_od_mtd"(Meta, u32, u32, u32, u32, u32, f32, Out<Entry>) -> gboolean;

    track_type = "tracking_mtd_get_mtd_type"() -> Type;
    track = "tracking_mtd_get_info"(&Entry, Out<u64>, Out<u64>, Out<u64>, Out<gboolean>) -> gboolean;
    add_track = "relation_meta_add_tracking_mtd"(Meta, u64, u64, Out<Entry>) -> gboolean;

    class_type = "cls_mtd_get_mtd_type"() -> Type;
    class_count = "cls_mtd_get_length"(&Entry) -> usize;
    class_label = "cls_mtd_get_quark"(&Entry, usize) -> u32;
    class_score = "cls_mtd_get_level"(&Entry, usize) -> f32;
    add_class = "relation_meta_add_one_cls_mtd"(Meta, f32, u32, Out<Entry>) -> gboolean;
});

functions!(Segmentation, "gst_analytics_" {
    mask_type = "segmentation_mtd_get_mtd_type"() -> Type;
    mask = "segmentation_mtd_get_mask"(&Entry, Out<i32>, Out<i32>, Out<i32>, Out<i32>) -> *mut GstBuffer;
    add_mask = "relation_meta_add_segmentation_mtd"(Meta, *mut GstBuffer, i32, usize, *const u32, u32, u32, u32, u32, Out<Entry>) -> gboolean;
});

/// `GstTensor`, which its sides follow.
#[repr(C)]
pub(super) struct RawTensor {
    pub(super) id: u32,
    pub(super) layout: i32,
    pub(super) data_type: i32,
    pub(super) data: *mut GstBuffer,
    pub(super) dims_order: i32,
    pub(super) rank: usize,
    pub(super) dims: [usize; 0],
}

/// `GstTensorMeta`.
#[repr(C)]
pub(super) struct TensorMeta {
    parent: GstMeta,
    pub(super) count: usize,
    pub(super) tensors: *mut *mut RawTensor,
}

functions!(Tensors, "gst_tensor_" {
    info = "meta_get_info"() -> *const GstMetaInfo;
    alloc = "alloc"(usize) -> *mut RawTensor;
    free = "free"(*mut RawTensor) -> ();
});

// These are GStreamer's own, which the library is linked with.
functions!(UniqueLists, "gst_value_unique_list_" {
    kind = "get_type"() -> gst::glib::ffi::GType;
    len = "get_size"(*const GValue) -> u32;
    get = "get_value"(*const GValue, u32) -> *const GValue;
    append = "append_value"(*mut GValue, *const GValue) -> ();
});

static FILE_HANDLE: LazyLock<Option<libloading::Library>> = LazyLock::new(|| {
    // An older GStreamer must not be handed the library of another installation.
    // SAFETY: the library is GStreamer's own.
    (gst::version() >= (1, 24, 0, 0)).then(|| unsafe { libloading::Library::new(FILE) }.ok())?
});

pub(super) static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(Library::find);

/// From GStreamer 1.26 on.
pub(super) static SEGMENTATION: LazyLock<Option<Segmentation>> = LazyLock::new(Segmentation::find);

/// From GStreamer 1.26 on.
pub(super) static TENSORS: LazyLock<Option<Tensors>> = LazyLock::new(Tensors::find);

/// From GStreamer 1.28 on.
pub(super) static UNIQUE_LISTS: LazyLock<Option<UniqueLists>> = LazyLock::new(UniqueLists::find);
