//! Resizes the screen through RandR. Xvfb cannot grow past its start size, so it starts at the largest.

use agora_api::{Code, Error, Size};
use x11rb::protocol::randr::{ConnectionExt as _, ModeInfo, Rotation};
use x11rb::wrapper::GrabServer;
use x11rb::{CURRENT_TIME, NONE};

use crate::x::{Outcome, X};

pub const DPI: u32 = 96;
const REFRESH_HZ: u32 = 60;

pub fn resize(x: &X, size: Size) -> Outcome {
    let connection = &x.connection;
    // Apps must never see the moment in which the screen has no monitor.
    let _grab = GrabServer::grab(connection)?;
    let resources = connection.randr_get_screen_resources(x.root)?.reply()?;
    let (Some(&crtc), Some(&output)) = (resources.crtcs.first(), resources.outputs.first()) else {
        return Err(Error::new(
            Code::Unavailable,
            "this X server has no RandR output, so it cannot be resized",
        )
        .into());
    };
    let (width, height) = (size.width as u16, size.height as u16);
    let mode = match resources
        .modes
        .iter()
        .find(|mode| (mode.width, mode.height) == (width, height))
    {
        Some(mode) => mode.id,
        None => create_mode(x, width, height)?,
    };
    let show = |mode, outputs: &[u32]| -> Outcome {
        let (since, upright) = (resources.config_timestamp, Rotation::ROTATE0);
        connection
            .randr_set_crtc_config(crtc, CURRENT_TIME, since, 0, 0, mode, upright, outputs)?
            .reply()?;
        Ok(())
    };
    let millimetres = |pixels: u32| pixels * 254 / (DPI * 10);
    connection.randr_add_output_mode(output, mode)?.check()?;
    show(NONE, &[])?;
    connection
        .randr_set_screen_size(
            x.root,
            width,
            height,
            millimetres(size.width),
            millimetres(size.height),
        )?
        .check()?;
    show(mode, &[output])?;
    // The server refuses this for its own first mode, which is as it should be.
    for old in resources.modes.iter().filter(|old| old.id != mode) {
        connection
            .randr_delete_output_mode(output, old.id)?
            .ignore_error();
        connection.randr_destroy_mode(old.id)?.ignore_error();
    }
    Ok(())
}

fn create_mode(x: &X, width: u16, height: u16) -> Outcome<u32> {
    let name = format!("{width}x{height}");
    let mode = ModeInfo {
        width,
        height,
        htotal: width,
        vtotal: height,
        dot_clock: u32::from(width) * u32::from(height) * REFRESH_HZ,
        name_len: name.len() as u16,
        ..ModeInfo::default()
    };
    Ok(x.connection
        .randr_create_mode(x.root, mode, name.as_bytes())?
        .reply()?
        .mode)
}
