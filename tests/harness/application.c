/* Plays a pipeline in gst-launch syntax, as an ordinary application would.
 *
 * The plugin's work-arounds for gst-launch-1.0 go by the program's name, so none applies here.
 * As with gst-launch, the exit status is 0 at the end of the stream and 1 after an error. */

#include <gst/gst.h>
#include <stdio.h>

/* Prints a warning or an error, and returns whether the message was an error. */
static gboolean report(GstMessage *message) {
  gboolean is_error = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
  g_autoptr(GError) error = NULL;
  g_autofree char *debug = NULL;

  if (is_error)
    gst_message_parse_error(message, &error, &debug);
  else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING)
    gst_message_parse_warning(message, &error, &debug);
  else
    return FALSE;
  fprintf(stderr, "%s: %s: %s\n%s\n", is_error ? "ERROR" : "WARNING", GST_MESSAGE_SRC_NAME(message),
          error->message, debug ? debug : "");
  return is_error;
}

/* Returns TRUE at the end of the stream, and FALSE at the first error. */
static gboolean play(GstElement *pipeline, GstBus *bus) {
  if (gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    return FALSE;
  for (;;) {
    g_autoptr(GstMessage) message = gst_bus_timed_pop(bus, GST_CLOCK_TIME_NONE);
    if (report(message))
      return FALSE;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS)
      return TRUE;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_LATENCY)
      gst_bin_recalculate_latency(GST_BIN(pipeline));
  }
}

int main(int argc, char **argv) {
  gst_init(&argc, &argv);

  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launchv((const char **)argv + 1, &error);
  if (error) {
    fprintf(stderr, "ERROR: erroneous pipeline: %s\n", error->message);
    return 1;
  }

  /* By default the change to NULL discards what elements post while they stop. */
  gst_pipeline_set_auto_flush_bus(GST_PIPELINE(pipeline), FALSE);
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  gboolean has_failed = !play(pipeline, bus);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  for (GstMessage *message; (message = gst_bus_pop(bus)); gst_message_unref(message))
    has_failed |= report(message);
  return has_failed;
}
