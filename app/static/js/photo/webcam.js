// Frames from the webcam. The next is taken only when asked for, so one request is in flight.

export async function openWebcam() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the webcam only on localhost or over HTTPS.");
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  } catch (error) {
    throw new Error(`The webcam could not be opened: ${error.message}`);
  }
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  return {
    async take() {
      const [width, height] = [video.videoWidth, video.videoHeight];
      const image = Object.assign(document.createElement("canvas"), { width, height });
      image.getContext("2d").drawImage(video, 0, 0);
      const jpeg = await new Promise((resolve) => image.toBlob(resolve, "image/jpeg", 0.85));
      return { image, file: new File([jpeg], "webcam.jpg") };
    },
    close: () => stream.getTracks().forEach((track) => track.stop()),
  };
}
