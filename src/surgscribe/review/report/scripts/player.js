// The video with its captions. Without one that plays, the key frame takes the stage.
// A recording in several files plays as one: the element holds the part that the time is in.

const video = byId("video");
const player = {
  /** Each has an `address` and a `start`, and once loaded the time of its `firstFrame`. */
  parts: [],
  part: null,
  /** The file's own clock at the recording's time 0. */
  origin: 0,
  playable: false,
  /** Whether to play as soon as the part has loaded. */
  resumes: false,
  picked: false,
  enlarged: false,
  track: null,
};

function showVideo(shown) {
  if (!shown) video.pause();
  video.hidden = !shown;
  byId(shown ? "beside" : "stage").append(byId("key-frame"));
  // Beside the video, the key frame leaves no room for the alternatives.
  byId(shown && hasEvidence ? "evidence" : "said").append(byId("possible"));
  byId("swap").textContent = shown ? "Show key frame" : "Show video";
}

function swapStage() {
  if (!player.playable) return;
  player.enlarged = !video.hidden;
  showVideo(video.hidden);
}

function play() {
  if (video.hidden) swapStage();
  // A pause that comes before playing has begun rejects the promise.
  video.play().catch(() => {});
}

function playOrPause() {
  if (!video.paused) return video.pause();
  if (video.ended) seek(partAfter(player.part)?.start ?? 0);
  if (player.playable) play();
  else if (!video.hidden) player.resumes = !player.resumes;
}

function setPlayable(playable, note) {
  player.playable = playable;
  byId("player").classList.toggle("playable", playable);
  byId("pick").hidden = playable && !note;
  byId("video-note").hidden = !note;
  byId("video-note").textContent = note;
  showVideo(playable && !player.enlarged);
  seekVideo();
  if (playable && player.resumes) play();
  player.resumes = false;
}

function whyNotPlayable({ cannotSeek }) {
  if (player.picked) return "This browser cannot play that file.";
  if (cannotSeek) return "This server cannot seek in a video, and this one is too large to copy.";
  const what = player.parts.length > 1 ? "This part of the video" : "The video";
  return `${what} is not here, or this browser cannot play it.`;
}

/** Play a copy if the server is at fault, or else show the key frames. */
async function fallBack() {
  const { part, resumes } = player;
  const { address } = part;
  if (!part.copy && isServed(address)) {
    setPlayable(false, "Loading the video. Key frames are shown meanwhile.");
    part.copy = download(address);
  }
  const copy = (await part.copy) ?? {};
  if (part !== player.part || part.address !== address) return;
  if (!copy.address || copy.address === address) {
    return setPlayable(false, `${whyNotPlayable(copy)} Key frames are shown instead.`);
  }
  part.address = copy.address;
  player.resumes = resumes;
  load(part);
}

// A <track> file does not load from disk, so the cues are added here.
function addCaptions() {
  if (!player.track) {
    player.track = video.addTextTrack("captions", "Captions", "en");
    player.track.mode = "showing";
  }
  const { track, origin } = player;
  for (const cue of [...(track.cues ?? [])]) track.removeCue(cue);
  for (const { start, end, cue } of segments) {
    const text = data.texts[cue];
    // Chromium still shows a cue at the very time that it ends, which is where a seek lands.
    if (text) track.addCue(new VTTCue(origin + start, origin + end - 0.001, text));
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

const partAfter = (part) => player.parts[player.parts.indexOf(part) + 1];

function doubtAboutPicked() {
  const { part } = player;
  const expected = (partAfter(part)?.start ?? duration) - part.start;
  // Some containers count the time before the first frame.
  const agrees = (length) => !Number.isFinite(length) || Math.abs(length - expected) <= 2;
  if (agrees(video.duration) || agrees(video.duration - part.firstFrame)) return "";
  const lengths = `This video lasts ${clock(video.duration)}, and the one described ${clock(expected)}.`;
  return `${lengths} It may be another recording.`;
}

function load(part) {
  Object.assign(player, { part, playable: false, resumes: player.resumes || !video.paused });
  video.src = part.address;
}

async function onceLoaded() {
  // A browser that lacks the video's codec may still play its sound.
  if (!video.videoWidth) return fallBack();
  const { part } = player;
  const { seekable } = video;
  const seeks = seekable.length && seekable.end(seekable.length - 1) >= video.duration - 1;
  if (!seeks && !part.copy && isServed(part.address)) return fallBack();
  showVideo(!player.enlarged);
  const firstFrame = part.firstFrame ?? (await timeOfFirstFrame());
  if (video.error || part !== player.part) return;
  part.firstFrame = firstFrame;
  player.origin = firstFrame - part.start;
  addCaptions();
  setPlayable(true, player.picked ? doubtAboutPicked() : "");
}

function seekVideo() {
  const part = player.parts.findLast(({ start }) => start <= state.time + TIME_TOLERANCE);
  if (part && part !== player.part) load(part);
  else if (player.playable) video.currentTime = player.origin + state.time;
}

/** One address for the whole recording, or one for each of its parts. */
function openVideo(addresses) {
  player.parts = addresses.map((address, place) => ({ address, start: data.parts[place] ?? 0 }));
  player.enlarged = false;
  // The browser's own controls would show the time within one part.
  video.controls = addresses.length < 2;
  showVideo(addresses.length > 0);
  seekVideo();
}

function openPicked([...files]) {
  if (!files.length) return;
  if (files.length > 1 && files.length !== data.parts.length) {
    return setPlayable(player.playable, `Choose all ${data.parts.length} files at once.`);
  }
  for (const { address } of player.parts) URL.revokeObjectURL(address);
  player.picked = true;
  files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  openVideo(files.map((file) => URL.createObjectURL(file)));
}

video.addEventListener("loadedmetadata", onceLoaded);
video.addEventListener("error", fallBack);
video.addEventListener("timeupdate", () => {
  const time = video.currentTime - player.origin;
  if (player.playable && Math.abs(time - state.time) > TIME_TOLERANCE) setTime(time);
});
// Playing to the end pauses the video just before it ends. A seek to the end does not.
video.addEventListener("pause", () => {
  const following = partAfter(player.part);
  if (!video.ended || !following) return;
  player.resumes = true;
  seek(following.start);
});
for (const name of ["play", "pause", "emptied"]) {
  video.addEventListener(name, () => byId("play").setAttribute("aria-pressed", !video.paused));
}
video.addEventListener("click", () => video.controls || playOrPause());

on("seek", seekVideo);
on("time", () => {
  byId("time").textContent = clock(state.time);
  byId("seek-bar").value = state.time;
});

byId("play").addEventListener("click", playOrPause);
byId("seek-bar").addEventListener("input", ({ target }) => seek(target.valueAsNumber));
byId("swap").addEventListener("click", swapStage);
byId("pick").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => openPicked(target.files));
