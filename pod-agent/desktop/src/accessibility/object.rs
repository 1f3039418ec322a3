//! One object of an app, and the questions that AT-SPI lets us ask it. No answer is trusted, and none is waited for long.

use std::collections::HashMap;
use std::time::Duration;

use agora_api::Rect;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use zbus::{Connection, DynamicType, OwnedObjectPath, OwnedVariant, Type};

use super::vocabulary::{Role, States};

/// An app that answers nothing for this long counts as hung.
const ANSWER_TIME: Duration = Duration::from_secs(2);
const NO_OBJECT: &str = "/org/a11y/atspi/null";
const BY_LINE: u32 = 3;
const LABELLED_BY: u32 = 2;
/// Apps give the least integer as the place of what is not drawn.
const FAR_AWAY: i32 = 1 << 20;

const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
const COMPONENT: &str = "org.a11y.atspi.Component";
const TABLE: &str = "org.a11y.atspi.Table";
const TEXT: &str = "org.a11y.atspi.Text";

/// Why a window cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    /// The app does not describe it, or the object that was asked about has gone.
    NoTree,
    Hung,
}

pub type Answer<T> = Result<T, Unreadable>;

/// Takes the lack of an answer for an empty one, since objects come and go and need not have every interface.
pub fn or_default<T: Default>(answer: Answer<T>) -> Answer<T> {
    match answer {
        Err(Unreadable::NoTree) => Ok(T::default()),
        answer => answer,
    }
}

/// Says which object is meant on one bus.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub app: String,
    path: String,
}

impl Address {
    /// Names a place in this table. It is not an object that could be asked anything.
    pub fn inside(&self, row: i32, column: usize) -> Self {
        Self {
            app: self.app.clone(),
            path: format!("{} {row} {column}", self.path),
        }
    }

    /// The object whose children are the apps.
    pub fn registry() -> Self {
        Self {
            app: "org.a11y.atspi.Registry".into(),
            path: "/org/a11y/atspi/accessible/root".into(),
        }
    }
}

/// What an object's place is measured from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Screen = 0,
    Window = 1,
}

type Reference = (String, OwnedObjectPath);

#[derive(Clone)]
pub struct Object<'a> {
    connection: &'a Connection,
    pub address: Address,
}

impl<'a> Object<'a> {
    pub fn new(connection: &'a Connection, address: Address) -> Self {
        Self {
            connection,
            address,
        }
    }

    async fn call<T: DeserializeOwned + Type>(
        &self,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Answer<T> {
        let Address { app, path } = &self.address;
        let calling = (self.connection).call_method(
            Some(&**app),
            &**path,
            Some(interface),
            method,
            arguments,
        );
        let reply = timeout(ANSWER_TIME, calling)
            .await
            .map_err(|_| Unreadable::Hung)?;
        let answer = reply.and_then(|reply| reply.body().deserialize());
        answer.map_err(|_| Unreadable::NoTree)
    }

    async fn property<T: TryFrom<OwnedVariant>>(&self, interface: &str, name: &str) -> Answer<T> {
        let arguments = (interface, name);
        let value: OwnedVariant = self
            .call("org.freedesktop.DBus.Properties", "Get", &arguments)
            .await?;
        value.try_into().map_err(|_| Unreadable::NoTree)
    }

    fn other(&self, (app, path): Reference) -> Option<Self> {
        let path = path.to_string();
        (path != NO_OBJECT).then(|| Self::new(self.connection, Address { app, path }))
    }

    async fn other_from(
        &self,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Answer<Option<Self>> {
        let reference = self.call(interface, method, arguments).await;
        or_default(reference.map(|reference| self.other(reference)))
    }

    /// The process of the object's app. The bus answers, so this works for one that is hung.
    pub async fn pid(&self) -> Answer<u32> {
        let bus = Address {
            app: "org.freedesktop.DBus".into(),
            path: "/org/freedesktop/DBus".into(),
        };
        let bus = Self::new(self.connection, bus);
        bus.call(
            "org.freedesktop.DBus",
            "GetConnectionUnixProcessID",
            &(&self.address.app,),
        )
        .await
    }

    pub async fn toolkit(&self) -> Answer<String> {
        or_default(
            self.property("org.a11y.atspi.Application", "ToolkitName")
                .await,
        )
    }

    pub async fn role(&self) -> Answer<Role> {
        self.call(ACCESSIBLE, "GetRole", &())
            .await
            .map(Role::from_number)
    }

    pub async fn states(&self) -> Answer<States> {
        let words: Vec<u32> = or_default(self.call(ACCESSIBLE, "GetState", &()).await)?;
        Ok(States::from_words(&words))
    }

    pub async fn name(&self) -> Answer<String> {
        or_default(self.property(ACCESSIBLE, "Name").await)
    }

    pub async fn description(&self) -> Answer<String> {
        or_default(self.property(ACCESSIBLE, "Description").await)
    }

    pub async fn label(&self) -> Answer<Option<Self>> {
        let relations: Vec<(u32, Vec<Reference>)> =
            or_default(self.call(ACCESSIBLE, "GetRelationSet", &()).await)?;
        let labels = relations.into_iter().find(|(kind, _)| *kind == LABELLED_BY);
        Ok(labels.and_then(|(_, labels)| self.other(labels.into_iter().next()?)))
    }

    async fn attribute(&self, name: &str) -> Answer<String> {
        let mut all: HashMap<String, String> =
            or_default(self.call(ACCESSIBLE, "GetAttributes", &()).await)?;
        Ok(all.remove(name).unwrap_or_default())
    }

    /// Whether GTK draws it, as opposed to the app that GTK hosts.
    pub async fn is_of_gtk(&self) -> Answer<bool> {
        Ok(self.attribute("toolkit").await? == "gtk")
    }

    /// Of a cell of LibreOffice's. The formula itself is of no use, since it comes cut at its first colon.
    pub async fn has_formula(&self) -> Answer<bool> {
        Ok(!self.attribute("Formula").await?.is_empty())
    }

    /// Whether its first action is to be ticked, which is all that tells a box in a table of GTK's from an empty cell.
    pub async fn toggles(&self) -> Answer<bool> {
        let action: String =
            or_default(self.call("org.a11y.atspi.Action", "GetName", &(0,)).await)?;
        Ok(action == "toggle")
    }

    pub async fn child_count(&self) -> Answer<i32> {
        or_default(self.property(ACCESSIBLE, "ChildCount").await)
    }

    /// Ask for [`Self::child_count`] first. A sheet has two thousand million, and its app would try to list them.
    pub async fn children(&self) -> Answer<Vec<Self>> {
        let all: Vec<Reference> = or_default(self.call(ACCESSIBLE, "GetChildren", &()).await)?;
        Ok(all
            .into_iter()
            .filter_map(|child| self.other(child))
            .collect())
    }

    pub async fn child(&self, index: i32) -> Answer<Option<Self>> {
        self.other_from(ACCESSIBLE, "GetChildAtIndex", &(index,))
            .await
    }

    /// Empty if it is not drawn.
    pub async fn bounds(&self, origin: Origin) -> Answer<Rect> {
        let extents = self.call(COMPONENT, "GetExtents", &(origin as u32,)).await;
        let ((x, y, width, height),): ((i32, i32, i32, i32),) = or_default(extents)?;
        if [x, y, width, height]
            .iter()
            .any(|number| !(-FAR_AWAY..FAR_AWAY).contains(number))
        {
            return Ok(Rect::default());
        }
        let [width, height] = [width, height].map(|length| length.max(0).unsigned_abs());
        Ok(Rect {
            x,
            y,
            width,
            height,
        })
    }

    pub async fn at_point(&self, (x, y): (i32, i32), origin: Origin) -> Answer<Option<Self>> {
        self.other_from(COMPONENT, "GetAccessibleAtPoint", &(x, y, origin as u32))
            .await
    }

    pub async fn text_length(&self) -> Answer<i32> {
        or_default(self.property(TEXT, "CharacterCount").await)
    }

    pub async fn caret(&self) -> Answer<i32> {
        or_default(self.property(TEXT, "CaretOffset").await)
    }

    /// An `end` of -1 is the end of the text.
    pub async fn text(&self, start: i32, end: i32) -> Answer<String> {
        or_default(self.call(TEXT, "GetText", &(start, end)).await)
    }

    /// The first line as it is laid out, which has dots where a field hides its text.
    pub async fn drawn_line(&self) -> Answer<String> {
        let (line, ..): (String, i32, i32) =
            or_default(self.call(TEXT, "GetStringAtOffset", &(0, BY_LINE)).await)?;
        Ok(line)
    }

    pub async fn number(&self) -> Answer<Option<f64>> {
        or_default(
            self.property("org.a11y.atspi.Value", "CurrentValue")
                .await
                .map(Some),
        )
    }

    /// A table's rows and columns.
    pub async fn dimensions(&self) -> Answer<(i32, i32)> {
        or_default(tokio::try_join!(
            self.property(TABLE, "NRows"),
            self.property(TABLE, "NColumns")
        ))
    }

    pub async fn cell(&self, row: i32, column: i32) -> Answer<Option<Self>> {
        self.other_from(TABLE, "GetAccessibleAt", &(row, column))
            .await
    }

    pub async fn column_header(&self, column: i32) -> Answer<Option<Self>> {
        self.other_from(TABLE, "GetColumnHeader", &(column,)).await
    }

    pub async fn row_of(&self, cell: &Self) -> Answer<i32> {
        let index: i32 = or_default(cell.call(ACCESSIBLE, "GetIndexInParent", &()).await)?;
        or_default(self.call(TABLE, "GetRowAtIndex", &(index,)).await)
    }
}
