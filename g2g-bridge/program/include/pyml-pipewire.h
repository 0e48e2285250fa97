/* g2g calls this function, which PipeWire declares only from 1.1 on. src/pipewire.rs defines it. */
struct pw_stream;
__UINT64_TYPE__ pw_stream_get_nsec(struct pw_stream *stream);
