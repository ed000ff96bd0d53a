// Reads what `scripts.py` writes.
function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

function numbersOf(base64) {
  return new Float64Array(bytesOf(base64).buffer);
}

function inflated(base64) {
  return new Response(new Response(bytesOf(base64)).body.pipeThrough(new DecompressionStream("deflate"))).json();
}
