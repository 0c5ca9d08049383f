/** From what a user calls a model to the folder that holds its files, and back. */

const HUB = "https://huggingface.co";
const HUB_ID = /^\w[\w.-]*\/\w[\w.-]*$/;
/** A model's page on the hub, or a page of its files. */
const HUB_PAGE =
  /^(?:https?:\/\/)?(?:www\.)?(?:huggingface|hf)\.co\/([\w.-]+\/[\w.-]+)(?:\/(?:tree|blob)\/([^/?#]+)[^?#]*|\/)?(?:[?#].*)?$/i;

/** The folder of a hub id, of a hub page's address, or of a URL, which may start with `./` or `/`. */
export function locate(model: string, revision?: string): string {
  const [, pageId, pageRevision = "main"] = model.match(HUB_PAGE) ?? [];
  if (pageId || HUB_ID.test(model)) {
    const version = revision === undefined ? pageRevision : encodeURIComponent(revision);
    return `${HUB}/${pageId ?? model}/resolve/${version}/`;
  }
  if (!/^(https?:|\.{0,2}\/)/i.test(model)) {
    throw new Error(`${JSON.stringify(model)} is neither a hub id such as "owner/name" nor a URL`);
  }
  const url = new URL(model, globalThis.document?.baseURI ?? globalThis.location?.href);
  return url.origin + url.pathname.replace(/\/?$/, "/");
}

/** The shortest name that `locate` turns into `folder`. */
export function nameOf(folder: string): string {
  const id = folder.slice(HUB.length + 1, -"/resolve/main/".length);
  return HUB_ID.test(id) && locate(id) === folder ? id : folder;
}
