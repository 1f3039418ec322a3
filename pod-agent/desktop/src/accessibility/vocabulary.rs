//! The roles and states of AT-SPI that matter to a reader, by their numbers in the protocol.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// It only holds others.
    #[default]
    Group,
    /// It says nothing and does nothing that the wheel cannot.
    Ornament,
    ScrollBar,
    ScrollPane,
    /// A window that the window manager does not manage, such as a menu's.
    Popup,
    /// What LibreOffice draws itself, inside a window of GTK's.
    RootPane,
    Spreadsheet,
    Document,
    Table,
    Cell,
    ColumnHeader,
    Label,
    /// Text that has no name, as a paragraph has none.
    Text,
    Image,
    Canvas,
    Progress,
    Button,
    Toggle,
    Checkbox,
    Radio,
    Link,
    Tab,
    Option,
    Combobox,
    Field,
    Password,
    Spinner,
    Slider,
    MenuBar,
    Menu,
    MenuItem,
}

impl Role {
    pub fn from_number(number: u32) -> Self {
        match number {
            50 | 64 => Self::Ornament,
            48 => Self::ScrollBar,
            49 => Self::ScrollPane,
            41 | 69 => Self::Popup,
            46 => Self::RootPane,
            92 => Self::Spreadsheet,
            93 | 94 => Self::Document,
            55 | 65 | 66 => Self::Table,
            56 => Self::Cell,
            10 | 57 => Self::ColumnHeader,
            29 | 81 | 116 => Self::Label,
            60 | 73 | 83 => Self::Text,
            26 | 27 => Self::Image,
            6 | 18 => Self::Canvas,
            42 | 103 => Self::Progress,
            43 | 129 => Self::Button,
            62 => Self::Toggle,
            7 | 130 => Self::Checkbox,
            44 => Self::Radio,
            88 => Self::Link,
            37 => Self::Tab,
            32 | 91 => Self::Option,
            11 => Self::Combobox,
            61 | 79 => Self::Field,
            40 => Self::Password,
            52 => Self::Spinner,
            51 => Self::Slider,
            34 => Self::MenuBar,
            33 => Self::Menu,
            8 | 35 | 45 => Self::MenuItem,
            _ => Self::Group,
        }
    }

    /// What a snapshot calls a control of this role, in the words that it has for pages.
    pub fn word(self) -> Option<&'static str> {
        Some(match self {
            Self::Button | Self::Toggle => "button",
            Self::Checkbox => "checkbox",
            Self::Radio => "radio",
            Self::Link => "link",
            Self::Tab => "tab",
            Self::Option => "option",
            Self::Combobox => "combobox",
            Self::Field | Self::Password => "textbox",
            Self::Spinner => "spinbutton",
            Self::Slider => "slider",
            Self::Menu | Self::MenuItem => "menuitem",
            Self::Table => "table",
            Self::Cell => "cell",
            Self::ColumnHeader => "columnheader",
            Self::Document => "document",
            Self::Canvas => "canvas",
            _ => return None,
        })
    }

    pub fn takes_text(self) -> bool {
        matches!(self, Self::Field | Self::Password | Self::Spinner)
    }

    /// Whether nothing inside it is worth asking for.
    pub fn is_leaf(self) -> bool {
        self.takes_text()
            || matches!(
                self,
                Self::Ornament
                    | Self::ScrollBar
                    | Self::Label
                    | Self::Image
                    | Self::Progress
                    | Self::Slider
            )
    }
}

#[derive(Debug, Clone, Copy)]
pub enum State {
    Checked = 4,
    Editable = 7,
    Enabled = 8,
    Expandable = 9,
    Expanded = 10,
    Focused = 12,
    Modal = 16,
    MultiLine = 17,
    Pressed = 20,
    Selected = 23,
    Sensitive = 24,
    Showing = 25,
    Visible = 30,
    Indeterminate = 32,
    Required = 33,
    Invalid = 36,
    Checkable = 41,
    ReadOnly = 43,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct States(u64);

impl States {
    /// The protocol sends the set as two words, the lower first.
    pub fn from_words(words: &[u32]) -> Self {
        let word = |index| u64::from(words.get(index).copied().unwrap_or_default());
        Self(word(0) | word(1) << 32)
    }

    pub fn has(self, state: State) -> bool {
        self.0 & 1 << state as u64 != 0
    }
}
