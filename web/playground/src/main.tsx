import { render } from "preact";

import { App } from "./app.tsx";
import "./styles/base.css";
import "./styles/message.css";
import "./styles/parse.css";
import "./styles/chat.css";

render(<App />, document.getElementById("app")!);
