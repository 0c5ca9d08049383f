/** What the engine does not say about its GPU. This runs in the model's own worker. */

/** The engine keeps its device to itself, so this watches every device that the worker opens. */
export function onDeviceLost(listener: () => void): void {
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await requestDevice.call(this, descriptor);
    void device.lost.then(listener);
    return device;
  };
}

/** wgpu knows only an adapter's description, which browsers leave empty. */
export async function deviceName(): Promise<string> {
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  return [adapter?.info.vendor, adapter?.info.architecture].join(" ").trim() || "GPU";
}
