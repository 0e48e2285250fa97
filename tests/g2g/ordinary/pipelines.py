"""Pipelines as a GStreamer user types them. A word in braces is filled in by the test."""

DECODED = "filesrc location=clip.mp4 ! decodebin"

FILES = {
    "mp4": f"{DECODED} ! videoconvert ! {{video}}",
    "mp4-scaled-to-bgr": "filesrc location=clip.mp4 ! qtdemux ! h264parse ! avdec_h264 "
    "! videoconvert ! videoscale ! video/x-raw,width=160,height=120 ! {bgr}",
    "mov-portrait": "filesrc location=phone.mov ! decodebin ! videoflip video-direction=auto "
    "! videoconvert ! {video}",
    "mkv-hevc": "filesrc location=clip.mkv ! matroskademux ! h265parse ! avdec_h265 "
    "! videoconvert ! {video}",
    "webm-by-uri": "uridecodebin uri=file://{folder}/clip.webm ! videoconvert ! {video}",
    "avi-cropped": "filesrc location=clip.avi ! decodebin ! videocrop left=100 top=41 "
    "! videoconvert ! {video}",
    "ts-at-a-lower-rate": "filesrc location=clip.ts ! tsdemux ! queue ! h264parse ! avdec_h264 "
    "! videorate ! video/x-raw,framerate=10/1 ! videoconvert ! {video}",
    "ogg-theora": "filesrc location=clip.ogv ! oggdemux ! theoradec ! videoconvert ! {video}",
    "hd-scaled-down": "filesrc location=hd.mp4 ! decodebin ! videoscale "
    "! video/x-raw,width=320,height=180 ! videoconvert ! {video}",
    "jpeg": "filesrc location=photo.jpg ! jpegdec ! videoconvert ! {video}",
    "png-to-png": "filesrc location=photo.png ! pngdec ! videoconvert ! {invert} ! videoconvert "
    "! pngenc ! filesink location=out.png",
    "numbered-jpegs": "multifilesrc location=frame%03d.jpg index=1 caps=image/jpeg,framerate=10/1 "
    "! jpegdec ! videoconvert ! {video}",
    "still-to-mp4": "filesrc location=photo.jpg ! decodebin ! imagefreeze num-buffers=10 "
    "! videoconvert ! video/x-raw,format=I420,framerate=10/1 ! x264enc ! mp4mux "
    "! filesink location=out.mp4",
    "http": "souphttpsrc location={http}/clip.mp4 ! decodebin ! videoconvert ! {video}",
    "wav-resampled": "filesrc location=mono.wav ! wavparse ! audioconvert ! audioresample "
    "! audio/x-raw,format=F32LE,rate=16000 ! {audio}",
    "mp3-for-speech": "filesrc location=song.mp3 ! decodebin ! audioconvert ! audioresample "
    "! {speech}",
    "flac-surround": "filesrc location=surround.flac ! flacparse ! flacdec ! audioconvert ! {audio}",
    "mp4-to-wav": f"{DECODED} ! queue ! audioconvert ! audioresample "
    "! audio/x-raw,format=S16LE,rate=16000,channels=1 ! wavenc ! filesink location=out.wav",
    "wav-to-opus": "filesrc location=mono.wav ! decodebin ! volume volume=0.5 ! audioconvert "
    "! audioresample ! opusenc ! oggmux ! filesink location=out.ogg",
    "mp4-keeps-its-audio": "filesrc location=clip.mp4 ! qtdemux name=d "
    "d.video_0 ! queue ! decodebin ! videoconvert ! {invert} ! videoconvert "
    "! x264enc speed-preset=ultrafast tune=zerolatency ! h264parse ! mp4mux name=m "
    "! filesink location=out.mp4 d.audio_0 ! queue ! aacparse ! m.",
    "mkv-to-mp4-with-audio": "filesrc location=clip.mkv ! decodebin name=d "
    "d. ! queue ! videoconvert ! {invert} ! videoconvert ! x264enc bitrate=2000 ! queue ! m. "
    "d. ! queue ! audioconvert ! audioresample ! avenc_aac ! queue ! m. "
    "mp4mux name=m ! filesink location=out.mp4",
    "tee-to-mkv": f"{DECODED} ! tee name=t t. ! queue ! videoconvert ! {{video}} "
    "t. ! queue ! x264enc tune=zerolatency ! matroskamux ! filesink location=out.mkv",
}

# Less usual inputs and layouts.
FILES |= {
    "letterbox": f"{DECODED} ! videoconvert ! videoscale "
    "! video/x-raw,format=RGB,width=256,height=256,pixel-aspect-ratio=1/1 ! {video}",
    "ten-bit-mirrored": "filesrc location=deep.mp4 ! decodebin ! videoconvert "
    "! videoflip video-direction=horiz ! videoconvert ! {video}",
    "grey": "filesrc location=webcam.avi ! avidemux ! jpegdec ! videoconvert "
    "! video/x-raw,format=GRAY8 ! videoconvert ! {video}",
    "pngs-to-webm": "multifilesrc location=frame%03d.png start-index=1 "
    "caps=image/png,framerate=25/1 ! pngdec ! videoconvert ! vp9enc deadline=1 ! webmmux "
    "! filesink location=out.webm",
    "side-by-side": "compositor name=c sink_1::xpos=160 ! videoconvert ! {video} "
    f"{DECODED} ! videoscale ! video/x-raw,width=160,height=120 ! c. "
    "filesrc location=clip.webm ! decodebin ! videoscale ! video/x-raw,width=160,height=120 ! c.",
    "remux-to-ts": "filesrc location=clip.mp4 ! qtdemux name=d mpegtsmux name=m "
    "! filesink location=out.ts d. ! queue ! h264parse ! m. d. ! queue ! aacparse ! m.",
    "http-webm-by-uri": "uridecodebin uri={http}/clip.webm ! queue ! videoconvert ! {video}",
    "24-bit-wav": "filesrc location=studio.wav ! wavparse ! audioconvert ! audioresample ! {speech}",
    "m4a-to-stereo": "filesrc location=voice.m4a ! qtdemux ! aacparse ! avdec_aac ! audioconvert "
    "! audio/x-raw,format=S16LE,channels=2 ! wavenc ! filesink location=out.wav",
    "audio-and-video-by-uri": "uridecodebin uri=file://{folder}/clip.webm name=d "
    "d. ! queue ! audioconvert ! audioresample ! {speech} "
    "d. ! queue ! videoconvert ! x264enc tune=zerolatency ! flvmux ! filesink location=out.flv",
    "red": "videotestsrc num-buffers=3 pattern=red ! video/x-raw,format=I420,width=64,height=48 "
    "! videoconvert ! {video}",
    "surround-to-stereo": "filesrc location=surround.flac ! decodebin ! audioconvert "
    "! audio/x-raw,channels=2 ! audioconvert ! {audio}",
    "one-branch-of-a-demuxer": "filesrc location=clip.mkv ! matroskademux name=d "
    "d.audio_0 ! queue ! decodebin ! audioconvert ! {audio}",
    "doubled-rate": f"{DECODED} ! videoconvert ! videorate ! video/x-raw,framerate=50/1 ! {{video}}",
    "small-and-slow": f"{DECODED} ! videorate ! videoscale ! videoconvert "
    "! video/x-raw,format=RGB,width=160,height=120,framerate=5/1 ! {video}",
    "the-demo-with-a-portrait-clip": "filesrc location=phone.mov ! qtdemux name=d "
    "d.video_0 ! queue ! decodebin ! videoconvert ! {invert} ! videoconvert "
    "! video/x-raw,format=I420 ! x264enc ! mp4mux name=m ! filesink location=out.mp4 "
    "d.audio_0 ! queue ! aacparse ! m.",
    "two-files-in-a-batch": "mp_streammux name=m ! {invert} ! mp_streamdemux name=d "
    f"{DECODED} ! videoconvert ! m.sink_0 filesrc location=clip.webm ! decodebin ! videoconvert "
    "! m.sink_1 d.src_0 ! queue ! {video} "
    "d.src_1 ! queue ! videoconvert ! x264enc tune=zerolatency ! mp4mux "
    "! filesink location=out.mp4",
    "http-mp3": "souphttpsrc location={http}/song.mp3 ! decodebin ! audioconvert ! {audio}",
    "mixed-audio": "audiomixer name=m ! audioconvert ! {audio} "
    "filesrc location=mono.wav ! wavparse ! m. filesrc location=mono.wav ! wavparse ! m.",
    "jpegs": f"{DECODED} ! pyml_overlay ! videoconvert ! jpegenc quality=90 "
    "! multifilesink location=out%02d.jpg",
}

TEXT = {
    "caption": f"{DECODED} ! textoverlay 'text=Camera 1' valignment=top halignment=left "
    "'font-desc=Sans, 32' ! videoconvert ! {video}",
    "time-to-webm": f"{DECODED} ! timeoverlay ! videoconvert ! vp8enc deadline=1 ! webmmux "
    "! filesink location=out.webm",
    "subtitles": f"{DECODED} ! videoconvert ! textoverlay name=o ! videoconvert ! {{video}} "
    "filesrc location=words.srt ! subparse ! o.text_sink",
}

RTP = "application/x-rtp,media=video,encoding-name=H264,clock-rate=90000,payload=96"

LIVE = {
    "rtsp": "rtspsrc location={rtsp} latency=100 ! rtph264depay ! h264parse ! avdec_h264 "
    "! videoconvert ! {video}",
    "rtsp-by-uri": "uridecodebin uri={rtsp} ! videoconvert ! videoscale "
    "! video/x-raw,width=160,height=120 ! queue leaky=downstream ! {video} sync=false",
    "rtsp-with-audio-and-a-password": "rtspsrc location={private} protocols=4 name=s "
    "s. ! queue ! rtph264depay ! avdec_h264 ! videoconvert ! {video} "
    "s. ! queue ! rtpmp4gdepay ! aacparse ! avdec_aac ! fakesink",
    "udp": f"udpsrc address=127.0.0.1 port={{port}} caps={RTP} ! rtpjitterbuffer ! rtph264depay "
    "! decodebin ! videoconvert ! {video}",
}

SENDERS = {
    "to-udp": f"{DECODED} ! videoconvert ! x264enc tune=zerolatency key-int-max=5 "
    "! rtph264pay config-interval=1 pt=96 ! udpsink host=127.0.0.1 port={port}",
}
