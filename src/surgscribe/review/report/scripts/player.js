// The video with its captions. Without one that plays, the key frame takes the stage.

const video = byId("video");
const player = { playable: false, picked: false, origin: 0, track: null };

function showVideo(shown) {
  if (!shown) video.pause();
  video.hidden = !shown;
  byId(shown ? "beside" : "stage").append(byId("key-frame"));
  // Beside the video, the key frame leaves no room for the alternatives.
  byId(shown && hasEvidence ? "evidence" : "said").append(byId("possible"));
  byId("swap").textContent = shown ? "Enlarge key frame" : "Show video";
}

function swapStage() {
  if (player.playable) showVideo(video.hidden);
}

function playOrPause() {
  if (!video.paused) return video.pause();
  showVideo(true);
  // A pause that comes before playing has begun rejects the promise.
  video.play().catch(() => {});
}

function setPlayable(playable, note) {
  player.playable = playable;
  byId("swap").hidden = !playable;
  byId("pick").hidden = playable && !note;
  byId("video-note").hidden = !note;
  byId("video-note").textContent = note;
  showVideo(playable);
}

function fallBack() {
  const cause = player.picked
    ? "This browser cannot play that file."
    : "The video is not beside this report, or this browser cannot play it.";
  setPlayable(false, `${cause} Key frames are shown instead.`);
}

// A <track> file does not load from disk, so the cues are added here.
function addCaptions() {
  const track = (player.track ??= video.addTextTrack("captions", "Captions", "en"));
  track.mode = "showing";
  for (const cue of [...track.cues]) track.removeCue(cue);
  for (const { start, end, cue } of segments) {
    const text = data.texts[cue];
    // Chromium still shows a cue at the very time that it ends, which is where a seek lands.
    if (text) track.addCue(new VTTCue(player.origin + start, player.origin + end - 0.001, text));
  }
}

/** The timeline counts from the first frame, but a browser keeps the file's own clock. */
function timeOfFirstFrame() {
  return new Promise((resolve) => {
    video.requestVideoFrameCallback?.((_, { mediaTime }) => resolve(mediaTime));
    // Background tabs, and some phones, draw no frame yet.
    setTimeout(resolve, 1000, video.currentTime);
  });
}

function doubtAboutPicked() {
  // Some containers count the time before the first frame.
  const agrees = (length) => !Number.isFinite(length) || Math.abs(length - duration) <= 2;
  if (agrees(video.duration) || agrees(video.duration - player.origin)) return "";
  const lengths = `This video lasts ${clock(video.duration)}, and the one described ${clock(duration)}.`;
  return `${lengths} It may be another recording.`;
}

function seekVideo() {
  if (player.playable) video.currentTime = player.origin + state.time;
}

video.addEventListener("loadedmetadata", async () => {
  // A browser that lacks the video's codec may still play its sound.
  if (!video.videoWidth) return fallBack();
  showVideo(true);
  player.origin = await timeOfFirstFrame();
  if (video.error) return;
  addCaptions();
  setPlayable(true, player.picked ? doubtAboutPicked() : "");
  seekVideo();
});
video.addEventListener("error", fallBack);
video.addEventListener("timeupdate", () => {
  const time = video.currentTime - player.origin;
  if (player.playable && Math.abs(time - state.time) > TIME_TOLERANCE) setTime(time);
});

on("seek", seekVideo);
on("time", () => (byId("time").textContent = clock(state.time)));

byId("swap").addEventListener("click", swapStage);
byId("pick").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (!target.files.length) return;
  if (player.picked) URL.revokeObjectURL(video.src);
  Object.assign(player, { playable: false, picked: true });
  video.src = URL.createObjectURL(target.files[0]);
});

showVideo(Boolean(video.dataset.file));
if (video.dataset.file) video.src = video.dataset.file;
