import { render } from "preact";
import { App } from "./App";
import { speak } from "./i18n";
import { followLink } from "./SignIn";
import { dress } from "./theme";
import { ignoreMisclicks } from "./ui/misclicks";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/chats.css";
import "./styles/screens.css";

dress();
ignoreMisclicks();
addEventListener("hashchange", followLink);
Promise.all([speak(), followLink()]).then(() => render(<App />, document.body));
