// A server without Range requests cannot seek in a video, but a browser can in its own copy.

const LARGEST_DOWNLOAD = 500e6;

const isServed = (address) => new URL(address, location).protocol.startsWith("http");

/** The `address` of a copy of the video. Without one, whether the server `cannotSeek`. */
async function download(address) {
  try {
    const response = await fetch(address, { headers: { Range: "bytes=0-" }, cache: "no-store" });
    const cannotSeek = response.status === 200;
    const size = Number(response.headers.get("Content-Length") ?? Infinity);
    if (cannotSeek && size <= LARGEST_DOWNLOAD) {
      return { address: URL.createObjectURL(await response.blob()) };
    }
    await response.body.cancel();
    return { cannotSeek };
  } catch {
    return {};
  }
}
